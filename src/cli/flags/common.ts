import { InvalidArgumentError, Option } from 'commander';
import { Policy } from '../../policy/policy.js';

const DURATION_UNITS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^(?:\d{1,9}(?:\.\d{1,3})?(?:ms|[smhd])){1,5}$/;

export const policyOption = (): Option =>
  new Option('--policy <file>', 'the policy file (default: the built-in policy)');

/** The first format is the default. */
export const outputOption = (...formats: string[]): Option =>
  new Option('-o, --output <format>', 'the format').choices(formats).default(formats[0]);

/** The file's reader brings in ajv, so it is loaded only when there is a file. */
export async function loadPolicy(file: string | undefined): Promise<Policy> {
  if (file === undefined) return new Policy();
  const { loadPolicyFile } = await import('../../manifest/policy/file.js');
  return loadPolicyFile(file);
}

/** `90s`, `10m` or `1h30m`, in milliseconds. */
export function parseDuration(text: string): number {
  if (text === '0') return 0;
  if (!DURATION.test(text)) throw new InvalidArgumentError('Write a number and a unit, such as 30s, 10m or 1h30m.');
  let milliseconds = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g)) {
    milliseconds += Number(amount) * (DURATION_UNITS[unit] ?? 0);
  }
  return Math.round(milliseconds);
}

export function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) {
    throw new InvalidArgumentError('Write a port from 1 to 65535, or 0 for any free one.');
  }
  return Number(text);
}
