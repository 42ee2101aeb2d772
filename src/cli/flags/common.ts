import { InvalidArgumentError, Option } from 'commander';
import { Policy } from '../../policy/policy.js';
import { durationMs } from '../../text/duration.js';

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
  const milliseconds = text === '0' ? 0 : durationMs(text);
  if (milliseconds === undefined)
    throw new InvalidArgumentError('Write a number and a unit, such as 30s, 10m or 1h30m.');
  return milliseconds;
}

export function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) {
    throw new InvalidArgumentError('Write a port from 1 to 65535, or 0 for any free one.');
  }
  return Number(text);
}
