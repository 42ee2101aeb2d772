import { stripVTControlCharacters } from 'node:util';

interface TableOptions {
  /** The columns to align right, counted from 0. */
  readonly right?: readonly number[];
  readonly indent?: string;
}

const widthOf = (cell: string): number => stripVTControlCharacters(cell).length;

/** Lines with aligned columns. Cells may be coloured; text from users must already be printable. */
export function table(rows: readonly (readonly string[])[], { right = [], indent = '' }: TableOptions = {}): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  }
  return rows.map((row) => {
    const cells = row.map((cell, column) => {
      const padding = ' '.repeat((widths[column] ?? 0) - widthOf(cell));
      return right.includes(column) ? padding + cell : cell + padding;
    });
    return (indent + cells.join('  ')).trimEnd();
  });
}

/** `part` of `whole` as a bar of `width` cells. Anything above zero shows, and only the whole fills it. */
export function bar(part: bigint, whole: bigint, width: number): string {
  let filled = whole > 0n ? Number((part * BigInt(width)) / whole) : 0;
  if (part > 0n) filled = Math.max(filled, 1);
  filled = Math.min(Math.max(filled, 0), width);
  return '█'.repeat(filled) + '░'.repeat(width - filled);
}
