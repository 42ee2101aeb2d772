import { FORMATS, type Format } from '../report/findings/formats.js';
import { hasFailingFinding, type Report } from '../report/findings/report.js';
import { styleFor } from '../report/style.js';
import { EXIT } from './exit-status.js';

/** Prints the report on stdout and sets the exit status. Its failures are the caller's to print on stderr. */
export function printReport(report: Report, format: Format): void {
  // Set first, so that it holds even if the reader closes the pipe early.
  process.exitCode = report.failures.length > 0 ? EXIT.failed : hasFailingFinding(report) ? EXIT.findings : EXIT.clean;
  process.stdout.write(FORMATS[format](report, styleFor(process.stdout, process.env)));
}
