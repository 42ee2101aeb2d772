import fc from 'fast-check';

/** A map's entries in order. Keys that start with `<<` merge, and an Alias or Anchored value stands for itself. */
export type Tree = null | string | number | Anchored | Alias | Tree[] | { [key: string]: Tree };

export class Anchored {
  constructor(
    readonly name: string,
    readonly value: Tree,
  ) {}
}

export class Alias {
  constructor(readonly name: string) {}
}

export type Flavour = 'block' | 'mixed' | 'flow' | 'JSON';

const isCollection = (tree: Tree): tree is Tree[] | Record<string, Tree> =>
  typeof tree === 'object' && tree !== null && !(tree instanceof Alias) && !(tree instanceof Anchored);

/** Writes trees in the many ways that people do. Every choice is taken from `dice`, so a failing case shrinks. */
export class StyledWriter {
  private rolled = 0;
  private readonly step: string;

  constructor(
    private readonly flavour: Flavour,
    private readonly dice: number[],
  ) {
    this.step = this.pick('  ', '    ', '   ');
  }

  document(tree: Tree): string {
    if (this.flavour === 'JSON') return JSON.stringify(tree, null, this.pick<string | number>(2, 4, '\t', 0));
    return this.flavour === 'flow' ? this.flow(tree, '') : this.block(tree as Record<string, Tree>, '');
  }

  private pick<Choice>(...choices: Choice[]): Choice {
    return choices[(this.dice[this.rolled++ % this.dice.length] ?? 0) % choices.length]!;
  }

  private comment = () => this.pick('', '', '', ` # note ${this.rolled}`, '   # a: {b, "c é', ' ');

  private gap = (indent: string) =>
    this.pick('', '', '', '', '\n', `${indent}# about ${this.rolled}\n`, `# - x\n\n`, `${indent}${this.step}# in\n`);

  private key(name: string): string {
    return name === '<<' ? name : this.pick(name, name, name, name, `"${name}"`, `'${name}'`);
  }

  private scalar(tree: Tree): string {
    if (tree instanceof Alias) return `*${tree.name}`;
    if (tree === null) return this.pick('', '', 'null', '~');
    if (typeof tree !== 'string' || !/^[\w/.-]+$/.test(tree)) return JSON.stringify(tree);
    return this.pick(tree, tree, `"${tree}"`, `'${tree}'`);
  }

  private flow(tree: Tree, indent: string): string {
    if (tree instanceof Anchored) return `&${tree.name} ${this.flow(tree.value, indent)}`;
    if (!isCollection(tree)) return this.scalar(tree);
    const inner = indent + this.step;
    const [open, close] = Array.isArray(tree) ? '[]' : '{}';
    const items = Object.entries(tree).map(([key, value]) =>
      Array.isArray(tree) ? this.flow(value, inner) : `${this.key(key)}: ${this.flow(value, inner)}`,
    );
    const layout = this.pick('tight', 'padded', 'lines', 'lines with a last comma');
    if (layout === 'tight') return open + items.join(', ') + close;
    if (layout === 'padded') return `${open} ${items.join(', ')} ${close}`;
    const comma = (index: number) => (index < items.length - 1 || layout !== 'lines' ? ',' : '');
    const lines = items.map((item, index) => `${inner}${item}${comma(index)}${this.comment()}\n`);
    return `${open}${this.comment()}\n${lines.join('')}${inner}${close}`;
  }

  /** What follows a colon or a dash. */
  private value(tree: Tree, indent: string, isItem: boolean): string {
    const anchor = tree instanceof Anchored ? ` &${tree.name}` : '';
    const value = tree instanceof Anchored ? tree.value : tree;
    const inner = indent + (isItem ? '  ' : this.step);
    if (typeof value === 'string' && value.endsWith('\n')) {
      const lines = value.replace(/^(?=.)/gm, inner);
      return value.endsWith('\n\n')
        ? ` |+\n${lines}# end\n`
        : ` |${this.comment()}\n${lines}${this.pick('', '\n')}# end\n`.replace(/# end\n$/, this.pick('', '$&'));
    }
    const isFlow = this.flavour === 'mixed' && this.pick(false, false, false, true);
    if (!isCollection(value) || isFlow || Object.keys(value).length === 0) {
      return `${anchor} ${this.flow(value, inner)}`.trimEnd() + `${this.comment()}\n`;
    }
    if (isItem && anchor === '' && this.pick(true, true, true, false))
      return ` ${this.block(value, inner).trimStart()}`;
    const isFlush = Array.isArray(value) && !isItem && this.pick(true, false);
    return `${anchor}${this.comment()}\n${this.block(value, isFlush ? indent : inner)}`;
  }

  private block(tree: Tree[] | Record<string, Tree>, indent: string): string {
    const isList = Array.isArray(tree);
    const lines = Object.entries(tree).map(([key, value]) => {
      const text = `${indent}${isList ? '-' : `${this.key(key)}:`}${this.value(value, indent, isList)}`;
      // A comment or a blank line could become part of a block scalar above it.
      return /\|[^\n]*\n(?:[^\n]*echo[^\n]*\n|\n|# end\n)*$/.test(text) ? text : text + this.gap(indent);
    });
    return lines.join('');
  }
}

export const dice = fc.array(fc.nat(23), { minLength: 1, maxLength: 97, size: 'max' });

/** The ways in which a text is saved. */
export const savings = fc.record({
  lineBreak: fc.constantFrom('\n', '\r\n'),
  encoding: fc.constantFrom('UTF-8', 'UTF-8 with a BOM', 'UTF-16LE', 'UTF-16BE'),
  hasFinalLineBreak: fc.boolean(),
  mode: fc.constantFrom(0o644, 0o600, 0o775),
});

export function encoded(text: string, encoding: string): Buffer {
  if (encoding === 'UTF-8') return Buffer.from(text);
  const bytes = Buffer.from(`\ufeff${text}`, encoding.startsWith('UTF-8') ? 'utf8' : 'utf16le');
  return encoding === 'UTF-16BE' ? bytes.swap16() : bytes;
}
