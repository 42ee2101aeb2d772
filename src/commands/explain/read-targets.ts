import { lstatSync } from 'node:fs';
import { parseObjectReference, type ObjectReference } from '../../kube/object-reference.js';
import type { WorkloadKind } from '../../kube/workloads.js';
import { UserError } from '../../text/errors.js';
import { printable, quote } from '../../text/escape.js';

interface Targets {
  readonly paths: string[];
  readonly references: ObjectReference[];
}

// Object names may hold dots, but one that ends like this, or nearly, is a mistyped file.
const FILE_ENDING = /\.(?:y[alm]{1,4}|j[nos]{1,4})$/;

function exists(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}

const couldBePath = (text: string): boolean => exists(text) || FILE_ENDING.test(text);

/** kubectl also takes `deploy web`, which here would be two paths. */
function refuseSpacedReference([first = '', second = '']: readonly string[], kinds: readonly WorkloadKind[]): void {
  const joined = `${first}/${second}`;
  if (couldBePath(second) || parseObjectReference(joined, kinds) === undefined) return;
  throw new UserError(`${second}: there is no such file or folder; for an object in the cluster, write ${joined}`);
}

/**
 * Tells files from live objects. Whatever could be a path is taken for one, so that a slip never reaches for a cluster.
 * `namesCluster` is whether a flag picks a cluster, which settles `deploy/web` beside a folder called `deploy`.
 */
export function sortTargets(
  written: readonly string[],
  kinds: readonly WorkloadKind[],
  namesCluster: boolean,
): Targets {
  refuseSpacedReference(written, kinds);
  const targets: Targets = { paths: [], references: [] };
  for (const text of new Set(written)) {
    const reference = couldBePath(text) ? undefined : parseObjectReference(text, kinds);
    if (reference === undefined) {
      targets.paths.push(text);
      continue;
    }
    const folder = text.slice(0, text.indexOf('/'));
    if (!namesCluster && exists(folder)) {
      const { kind, name } = reference;
      const unambiguous = printable(`${kind.resource}.${kind.group === '' ? 'v1' : kind.group}/${name}`);
      throw new UserError(
        `${text}: there is no such file or folder in ${quote(folder)}; for the ${printable(kind.kind)} in the cluster, write ${unambiguous}`,
      );
    }
    targets.references.push(reference);
  }
  return targets;
}
