import type { Policy } from '../../policy/policy.js';
import { readFile } from '../files.js';
import { Source } from '../source.js';

/** The keys of a kustomization that change only what its objects are called, and their namespace. */
export const RENAMING_KEYS = ['namespace', 'namePrefix', 'nameSuffix'];

/** Whether an object's name or namespace could change a finding. It goes by the words in the files, so it errs to yes. */
export function couldNamesMatter(policy: Policy, files: readonly string[]): boolean {
  const { exemptions = [], overrides = [] } = policy.document;
  if (exemptions.length + overrides.length > 0) return true;
  const words = ['LimitRange', 'ephemeral-guard/', ...policy.excludedNamespaces];
  return files.some((file) => {
    const source = readFile(file);
    return !(source instanceof Source) || words.some((word) => source.text.includes(word));
  });
}
