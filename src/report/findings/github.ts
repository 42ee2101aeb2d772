import { normalize } from 'node:path';
import { STDIN, type Place } from '../../manifest/source.js';
import type { Severity } from '../../policy/rule.js';
import { printable } from '../../text/escape.js';
import { closingLines, mapFindings, sentenceOf, type Report } from './report.js';

const data = (text: string): string => printable(text).replaceAll('%', '%25');
const property = (text: string): string => data(text).replaceAll(':', '%3A').replaceAll(',', '%2C');

function propertiesOf(place: Place | undefined): string {
  // An annotation for a file that the repository lacks would be shown nowhere.
  if (place === undefined || place.file === STDIN) return '';
  const { file, position } = place;
  const at = position && `line=${position.line},col=${position.column},endColumn=${position.endColumn - 1},`;
  return `file=${property(normalize(file))},${at ?? ''}`;
}

function annotation(level: Severity, place: Place | undefined, title: string, text: string): string {
  return `::${level} ${propertiesOf(place)}title=${property(title)}::${data(text)}\n`;
}

/** Workflow commands, which GitHub Actions shows beside the lines of a pull request. */
export function githubReport(report: Report): string {
  const failures = report.failures.map((failure) =>
    annotation(
      'error',
      'file' in failure ? failure : undefined,
      'input error',
      `${failure.message}. Fix: ${failure.fix}.`,
    ),
  );
  const findings = mapFindings(report, (object, finding) =>
    annotation(finding.severity, finding.place, finding.rule, sentenceOf(object, finding)),
  );
  return `${[...failures, ...findings].join('')}${closingLines(report).join(' ')}\n`;
}
