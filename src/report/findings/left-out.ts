import { printable } from '../../text/escape.js';
import { count, firstFew } from '../../text/words.js';

const MOST_NAMED = 5;

export const describeUnusedPatches = (files: ReadonlySet<string>): string =>
  `${count(files.size, 'patch', 'patches')} that no kustomization uses (${firstFew([...files], MOST_NAMED, printable)})`;
