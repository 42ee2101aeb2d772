/** The part of js-yaml's state that says where it is. */
interface Cursor {
  position: number;
  line: number;
  lineStart: number;
  lineIndent: number;
  readonly input: string;
  readonly kind: string | null;
  readonly result: unknown;
}

/** A `-` with nothing after it, and the less indented `-` that comes next. */
interface Trap {
  readonly bare: number;
  readonly outer: number;
  readonly indent: number;
}

const BARE_DASH = /-(?:[ \t]+#[^\r\n]*|[ \t]*)(?:\r\n?|\n|$)/g;
const NEXT_DASH = /(?:[ \t]*(?:#.*)?\r?\n){0,100}( *)-\s/y;

function trapsIn(text: string): Trap[] {
  const traps: Trap[] = [];
  for (const { 0: line, index: bare } of text.matchAll(BARE_DASH)) {
    const before = text.slice(text.lastIndexOf('\n', bare) + 1, bare);
    NEXT_DASH.lastIndex = bare + line.length;
    const indent = /^ *(?:- +)*$/.test(before) ? NEXT_DASH.exec(text)?.[1]?.length : undefined;
    if (indent !== undefined && indent < before.length) traps.push({ bare, outer: NEXT_DASH.lastIndex - 2, indent });
  }
  return traps;
}

/**
 * When a list ends in a bare `-`, as a template leaves for an empty argument, js-yaml 4 takes the next entry of the
 * outer list for one more of the inner: a whole container vanishes into `args`. This makes it read that entry as empty
 * and go back to its dash, and then takes what it added off the inner list.
 */
export class BareDashes {
  /** The next one is last. */
  private readonly traps: Trap[];
  private sprung: Trap | undefined;
  private surplus = 0;
  private scalarEnd = 0;

  constructor(text: string) {
    this.traps = trapsIn(text).reverse();
  }

  /** Whether the event was about such an entry, and so about no node of the document. */
  intercepts(event: 'open' | 'close', cursor: Cursor): boolean {
    if (this.traps.length === 0 && this.surplus === 0) return false;
    return event === 'open' ? this.open(cursor) : this.close(cursor);
  }

  private open(cursor: Cursor): boolean {
    for (let trap = this.traps.at(-1); trap !== undefined && trap.outer < cursor.position; trap = this.traps.at(-1)) {
      this.traps.pop();
      // A dash inside a block scalar is only text.
      if (trap.bare < this.scalarEnd) continue;
      const passed = cursor.input.slice(trap.outer, cursor.position).replace(/#.*|\s/g, '');
      if (!/^-+$/.test(passed)) continue;
      [this.sprung, this.surplus] = [trap, passed.length];
      cursor.position = cursor.input.length - 1;
      return true;
    }
    return false;
  }

  private close(cursor: Cursor): boolean {
    if (this.sprung !== undefined) {
      const { outer, indent } = this.sprung;
      Object.assign(cursor, { position: outer, line: cursor.line + 1, lineStart: outer - indent, lineIndent: indent });
      this.sprung = undefined;
      return true;
    }
    if (this.surplus > 0 && Array.isArray(cursor.result)) cursor.result.splice(-this.surplus);
    if (cursor.kind === 'scalar') this.scalarEnd = cursor.position;
    this.surplus = 0;
    return false;
  }
}
