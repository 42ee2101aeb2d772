import { identityOf } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import { readLimitRange, type LimitRange } from '../kube/limit-range.js';
import type { Store } from './cache.js';

/** Cluster-scoped objects by name, each cut down by `read`. */
export class NamedStore<Value> implements Store {
  private values = new Map<string, Value>();

  constructor(private readonly read: (object: JsonObject) => Value) {}

  get(name: string): Value | undefined {
    return this.values.get(name);
  }

  put(object: JsonObject): void {
    this.values.set(identityOf(object).name, this.read(object));
  }

  remove(object: JsonObject): void {
    this.values.delete(identityOf(object).name);
  }

  rebuild(): ReturnType<Store['rebuild']> {
    const next = new NamedStore(this.read);
    return { add: (object) => next.put(object), commit: () => (this.values = next.values) };
  }
}

interface NamedRange extends LimitRange {
  readonly name: string;
}

const NONE: readonly NamedRange[] = [];

/** Each namespace's LimitRanges, in the order of their names. */
export class LimitRangeStore implements Store {
  private byNamespace = new Map<string, readonly NamedRange[]>();

  in(namespace: string): readonly NamedRange[] {
    return this.byNamespace.get(namespace) ?? NONE;
  }

  put(object: JsonObject): void {
    this.remove(object);
    const { namespace = '', name } = identityOf(object);
    const ranges = [...this.in(namespace), { name, ...readLimitRange(object) }];
    ranges.sort((first, second) => (first.name < second.name ? -1 : 1));
    this.byNamespace.set(namespace, ranges);
  }

  remove(object: JsonObject): void {
    const { namespace = '', name } = identityOf(object);
    const others = this.in(namespace).filter((range) => range.name !== name);
    if (others.length === 0) this.byNamespace.delete(namespace);
    else this.byNamespace.set(namespace, others);
  }

  rebuild(): ReturnType<Store['rebuild']> {
    const next = new LimitRangeStore();
    return { add: (object) => next.put(object), commit: () => (this.byNamespace = next.byNamespace) };
  }
}
