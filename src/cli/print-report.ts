import { FORMATS, type Format } from '../report/findings/formats.js';
import { hasFailingFinding, type Report } from '../report/findings/report.js';
import { styleFor } from '../report/style.js';
import { EXIT } from './exit-status.js';

const BATCH_LENGTH = 64 * 1024;

/** Prints the report on stdout and sets the exit status. Its failures are the caller's to print on stderr. */
export function printReport(report: Report, format: Format): void {
  // Set first, so that it holds even if the reader closes the pipe early.
  process.exitCode = report.failures.length > 0 ? EXIT.failed : hasFailingFinding(report) ? EXIT.findings : EXIT.clean;
  let batch = '';
  for (const piece of FORMATS[format](report, styleFor(process.stdout, process.env))) {
    batch += piece;
    if (batch.length < BATCH_LENGTH) continue;
    process.stdout.write(batch);
    batch = '';
  }
  process.stdout.write(batch);
}
