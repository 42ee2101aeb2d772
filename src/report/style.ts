import { styleText } from 'node:util';

type Paint = (text: string) => string;

export interface Style {
  readonly bold: Paint;
  readonly dim: Paint;
  readonly red: Paint;
  readonly yellow: Paint;
  readonly green: Paint;
  readonly cyan: Paint;
}

function styleOf(paint: (format: keyof Style) => Paint): Style {
  return {
    bold: paint('bold'),
    dim: paint('dim'),
    red: paint('red'),
    yellow: paint('yellow'),
    green: paint('green'),
    cyan: paint('cyan'),
  };
}

export const PLAIN: Style = styleOf(() => (text) => text);
// `styleFor` has chosen the stream, and later versions of Node.js would check stdout instead.
const COLOURED: Style = styleOf((format) => (text) => text && styleText(format, text, { validateStream: false }));

/** Colour only on a terminal that can show it, and never under NO_COLOR. */
export function styleFor(stream: { readonly isTTY?: boolean }, env: NodeJS.ProcessEnv): Style {
  return stream.isTTY === true && (env.NO_COLOR ?? '') === '' && env.TERM !== 'dumb' ? COLOURED : PLAIN;
}
