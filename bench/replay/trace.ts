import { readFileSync } from 'node:fs';

/** One run of a batch workload. Times are in seconds. */
export interface Run {
  workload: string;
  start: number;
  end: number;
  peak: number;
}

const HEADER = 'workload,run,start_s,end_s,peak_bytes';
const COLUMNS = ['workload', 'start_s', 'end_s', 'peak_bytes'];

/** Reads a CSV file with the columns `workload,run,start_s,end_s,peak_bytes`. No field may be quoted. */
export function readTrace(file: string): Run[] {
  const lines = new TextDecoder().decode(readFileSync(file)).split(/\r?\n/);
  const header = lines[0].split(',').map((name) => name.trim());
  const missing = COLUMNS.filter((name) => !header.includes(name));
  if (missing.length > 0) throw new Error(`${file}:1: the header lacks ${missing.join(', ')}; it must be ${HEADER}`);
  const runs = lines.flatMap((line, index) => {
    if (index === 0 || line.trim() === '') return [];
    const fields = line.split(',');
    const [workload, ...numbers] = COLUMNS.map((name) => fields[header.indexOf(name)]?.trim() ?? '');
    const [start, end, peak] = numbers.map((text) => (text === '' ? NaN : Number(text)));
    if (fields.length === header.length && start >= 0 && end >= start && peak >= 0 && end + peak < 2 ** 50) {
      return [{ workload, start, end, peak }];
    }
    throw new Error(
      `${file}:${index + 1}: write ${HEADER} with plain numbers, and an end that is not before the start`,
    );
  });
  if (runs.length === 0) throw new Error(`${file} has no runs`);
  return runs;
}
