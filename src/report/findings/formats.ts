import type { Style } from '../style.js';
import { githubReport } from './github.js';
import { jsonReport } from './json.js';
import { junitReport } from './junit.js';
import type { Report } from './report.js';
import { sarifReport } from './sarif.js';
import { textReport } from './text.js';

export type Format = 'text' | 'json' | 'sarif' | 'junit' | 'github';

export const FORMATS: Readonly<Record<Format, (report: Report, style: Style) => string>> = {
  text: textReport,
  json: jsonReport,
  sarif: sarifReport,
  junit: junitReport,
  github: githubReport,
};
