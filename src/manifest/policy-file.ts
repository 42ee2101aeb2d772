import { readFile } from 'node:fs/promises';
import { CORE_SCHEMA, load } from 'js-yaml';
import { Policy } from '../policy/policy.js';

/** `file` names the text in error messages. */
export function parsePolicy(text: string, file = 'policy'): Policy {
  return new Policy(load(text, { filename: file, schema: CORE_SCHEMA }) ?? {});
}

export async function loadPolicyFile(file: string): Promise<Policy> {
  return parsePolicy(await readFile(file, 'utf8'), file);
}
