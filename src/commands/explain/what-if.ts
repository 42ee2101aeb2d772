import type { Use } from '../../cli/flags/sizes.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';
import { nearest } from '../../text/suggest.js';
import { firstFew } from '../../text/words.js';
import type { ExplainSubject } from './subject.js';

const NAMES_SHOWN = 8;

function namesIn({ footprint: { pod } }: ExplainSubject, scope: Use['scope']): string[] {
  return (scope === 'container' ? pod.containers : pod.emptyDirs).map(({ name }) => name);
}

function hintFor({ scope, name }: Use, subjects: readonly ExplainSubject[]): string {
  const all = (which: Use['scope']): string[] => [...new Set(subjects.flatMap((subject) => namesIn(subject, which)))];
  if (scope === 'volume' && subjects.some(({ otherVolumes }) => otherVolumes.includes(name))) {
    return 'that volume is of another type, and what a pod writes to it is not ephemeral storage';
  }
  const other = scope === 'container' ? 'volume' : 'container';
  if (all(other).includes(name)) return `did you mean ${quote(`${other}/${name}`)}?`;
  const names = all(scope);
  const meant = nearest(name, names);
  if (meant !== undefined) return `did you mean ${quote(meant)}?`;
  if (names.length === 0) return 'files outside a volume go under container/NAME';
  return `there ${names.length === 1 ? 'is only' : 'are'} ${firstFew(names, NAMES_SHOWN, quote)}`;
}

/** Each --use goes to every pod that has the name, and must fit at least one. Pods that get none are left out. */
export function withUses(subjects: readonly ExplainSubject[], uses: readonly Use[]): ExplainSubject[] {
  const fits = (use: Use, subject: ExplainSubject): boolean => namesIn(subject, use.scope).includes(use.name);
  const stray = uses.find((use) => !subjects.some((subject) => fits(use, subject)));
  if (stray !== undefined) {
    const what = `${stray.scope === 'volume' ? 'emptyDir' : 'container'} ${quote(stray.name)}`;
    const lack =
      subjects.length === 1 ? `the pod has no ${what}` : `none of the ${subjects.length} pods has the ${what}`;
    throw new UserError(`--use: ${lack}; ${hintFor(stray, subjects)}`);
  }
  return subjects.flatMap((subject) => {
    const own = uses.filter((use) => fits(use, subject));
    const bytesOf = (which: Use['scope']): Map<string, bigint> =>
      new Map(own.filter(({ scope }) => scope === which).map(({ name, bytes }) => [name, bytes]));
    return own.length === 0
      ? []
      : [{ ...subject, usage: { containers: bytesOf('container'), emptyDirs: bytesOf('volume') } }];
  });
}
