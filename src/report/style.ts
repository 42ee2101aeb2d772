type Paint = (text: string) => string;

export interface Style {
  readonly bold: Paint;
  readonly dim: Paint;
  readonly red: Paint;
  readonly yellow: Paint;
  readonly green: Paint;
  readonly cyan: Paint;
}

function styleOf(paint: (code: number) => Paint): Style {
  return { bold: paint(1), dim: paint(2), red: paint(31), yellow: paint(33), green: paint(32), cyan: paint(36) };
}

export const PLAIN: Style = styleOf(() => (text) => text);
const COLOURED: Style = styleOf((code) => (text) => (text === '' ? '' : `\u001b[${code}m${text}\u001b[0m`));

/** Colour only on a terminal that can show it, and never under NO_COLOR. */
export function styleFor(stream: { readonly isTTY?: boolean }, env: NodeJS.ProcessEnv): Style {
  return stream.isTTY === true && (env.NO_COLOR ?? '') === '' && env.TERM !== 'dumb' ? COLOURED : PLAIN;
}
