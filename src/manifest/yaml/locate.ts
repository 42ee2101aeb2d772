import { ownValue, type FieldPath } from '../../kube/json.js';
import { Kind, NONE, type MapEntry, type Outline, type YamlNode } from './outline.js';
import type { Span } from './split.js';

interface Location extends Span {
  /** The end of the path, where the document does not have it. */
  readonly missing: FieldPath;
}

const LONG_MAP = 32;

/** The root, like a list item, has no key. */
const ROOT: MapEntry = { key: NONE, value: 0 };

/** Finds fields in one document. It remembers the children of lists and long maps, which many paths pass through. */
export class Locator {
  private readonly items = new Map<YamlNode, YamlNode[]>();
  private readonly keys = new Map<YamlNode, Map<string, MapEntry>>();

  constructor(private readonly outline: Outline) {}

  /** The entries that lead to a field, from the root on, as far as the document has them. */
  trail(path: FieldPath): MapEntry[] {
    let step: MapEntry | undefined = ROOT;
    const steps = [step];
    for (const name of path) {
      step = step.value === NONE ? undefined : this.child(this.outline.written(step.value), name);
      if (step === undefined) break;
      steps.push(step);
    }
    return steps;
  }

  /** The text to mark for a field: its key and value, or else the nearest ancestor that the document has. */
  locate(path: FieldPath): Location {
    const steps = this.trail(path);
    const { start, end } = this.spanOf(steps.at(-1) ?? ROOT);
    return { start, end, missing: path.slice(steps.length - 1) };
  }

  spelling(path: FieldPath): string {
    const { outline } = this;
    const node = this.trail(path)[path.length]?.value ?? NONE;
    if (node === NONE || outline.kind(node) !== Kind.scalar) return '';
    return outline.text.slice(outline.start(node), outline.end(node));
  }

  private child(parent: YamlNode, name: string | number): MapEntry | undefined {
    const kind = this.outline.kind(parent);
    if (typeof name === 'string') return kind === Kind.mapping ? this.keysOf(parent).get(name) : undefined;
    const value = kind === Kind.sequence ? (this.itemsOf(parent)[name] ?? NONE) : NONE;
    return value === NONE ? undefined : { key: NONE, value };
  }

  private itemsOf(sequence: YamlNode): YamlNode[] {
    const items = this.items.get(sequence) ?? this.outline.entries(sequence).map(({ key }) => key);
    this.items.set(sequence, items);
    return items;
  }

  /** The entry that gives each key its value: the last one, which may be in a map that `<<` brings in. */
  private keysOf(mapping: YamlNode): Map<string, MapEntry> {
    const { outline } = this;
    let keys = this.keys.get(mapping);
    if (keys !== undefined) return keys;
    keys = new Map();
    for (const entry of outline.entries(mapping)) {
      if (!outline.isMergeKey(entry.key)) keys.set(String(outline.value(entry.key)), entry);
      else
        for (const source of this.merged(entry.value))
          for (const [name, from] of this.keysOf(source)) keys.set(name, from);
    }
    if (keys.size > LONG_MAP) this.keys.set(mapping, keys);
    return keys;
  }

  private merged(value: YamlNode): YamlNode[] {
    const { outline } = this;
    const source = outline.written(value);
    const sources = outline.kind(source) === Kind.sequence ? this.itemsOf(source).toReversed() : [source];
    return sources.map((node) => outline.written(node)).filter((node) => outline.kind(node) === Kind.mapping);
  }

  private spanOf({ key, value }: MapEntry): Span {
    const { outline } = this;
    if (key !== NONE) {
      const showsValue = value !== NONE && outline.kind(value) === Kind.scalar;
      return { start: outline.start(key), end: outline.end(showsValue ? value : key) };
    }
    const node = outline.kind(value) === Kind.wrapper ? value + 1 : value;
    const heading = outline.kind(node) === Kind.mapping ? this.headingOf(node) : undefined;
    if (heading !== undefined) return this.spanOf(heading);
    const start = outline.start(node);
    return { start, end: outline.kind(node) === Kind.scalar ? outline.end(node) : start + 1 };
  }

  /** The entry to mark for a map that has no key of its own: its name or kind, or else its first entry. */
  private headingOf(mapping: YamlNode): MapEntry | undefined {
    const { outline } = this;
    const entries = outline.entries(mapping);
    const heading = ownValue(outline.value(mapping), 'kind') === undefined ? 'name' : 'kind';
    return entries.findLast(({ key }) => outline.value(key) === heading) ?? entries[0];
  }
}
