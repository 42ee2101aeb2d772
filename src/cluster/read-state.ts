import type { Surroundings } from '../kube/defaulting.js';
import { readLimitRange, type LimitRange } from '../kube/limit-range.js';
import { readRuntimeClass, type RuntimeClass } from '../kube/runtime-class.js';
import type { ClusterReader } from './reader.js';
import { LIMIT_RANGES, RUNTIME_CLASSES } from './resources.js';

/** What the cluster will add to a new pod, by namespace. `scope` is the one namespace to read, or undefined for all. */
export async function readSurroundings(
  reader: ClusterReader,
  scope: string | undefined,
): Promise<(namespace: string) => Surroundings> {
  const ranges = new Map<string, LimitRange[]>();
  const classes = new Map<string, RuntimeClass>();
  const [, reportClasses] = await Promise.all([
    reader.each(
      LIMIT_RANGES,
      { namespace: scope, effect: 'their defaults are not counted' },
      (object, { namespace = '' }) => {
        ranges.set(namespace, [...(ranges.get(namespace) ?? []), readLimitRange(object)]);
      },
    ),
    reader.eachIfNeeded(
      RUNTIME_CLASSES,
      { effect: 'their overhead and scheduling are not counted' },
      (object, { name }) => {
        classes.set(name, readRuntimeClass(object));
      },
    ),
  ]);
  const runtimeClass = (name: string): RuntimeClass | undefined => {
    reportClasses();
    return classes.get(name);
  };
  return (namespace) => ({ limitRanges: ranges.get(namespace) ?? [], runtimeClass });
}
