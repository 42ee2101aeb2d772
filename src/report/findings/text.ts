import { formatPath } from '../../kube/json.js';
import { renderDiagnostic } from '../diagnostic.js';
import type { Style } from '../style.js';
import { aboutOf, closingLines, mapFindings, summaryOf, type Report } from './report.js';

export function textReport(report: Report, style: Style): string {
  const findings = mapFindings(report, (object, finding) => {
    if (finding.isSummarized === true) return '';
    const { severity, rule, message, fix, place } = finding;
    const about = place === undefined ? `${aboutOf(object, finding)} at ${finding.path}` : aboutOf(object, finding);
    const label = place === undefined || place.missing.length === 0 ? undefined : `no ${formatPath(place.missing)}`;
    return renderDiagnostic({ level: severity, code: rule, message, place, about, label, fix }, style);
  });
  const { errors, warnings } = summaryOf(report);
  const paint = errors > 0 || report.failures.length > 0 ? style.red : warnings > 0 ? style.yellow : style.green;
  return `${findings.join('')}${closingLines(report, paint).join('\n')}\n`;
}
