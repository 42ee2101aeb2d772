import { formatPlace, type InputError, type Place, type Position } from '../manifest/source.js';
import type { Style } from './style.js';

export interface Diagnostic {
  readonly level: 'error' | 'warning' | 'note';
  /** What follows the level in brackets: a rule's name. */
  readonly code?: string;
  readonly message: string;
  readonly place?: Place | undefined;
  /** The object that it is about. */
  readonly about?: string;
  /** A few words beside the mark. */
  readonly label?: string | undefined;
  readonly fix: string;
}

function excerptLines({ line, excerpt }: Position, label: string, paint: Style['red'], style: Style): string[] {
  if (excerpt === undefined) return [];
  const { before, marked, after } = excerpt;
  const mark = '^'.repeat(Math.max(1, marked.length)) + (label === '' ? '' : ` ${label}`);
  return [
    `${style.dim(`${String(line).padStart(5)} |`)} ${before}${marked}${after}`.trimEnd(),
    `${style.dim('|'.padStart(Math.max(5, String(line).length) + 2))} ${' '.repeat(before.length)}${paint(mark)}`,
  ];
}

/** One message as a compiler prints it, ending in a blank line. All its text must be printable already. */
export function renderDiagnostic({ level, code, message, place, about, label, fix }: Diagnostic, style: Style): string {
  const paint = { error: style.red, warning: style.yellow, note: style.cyan }[level];
  const where = place === undefined ? '' : `${style.bold(formatPlace(place))}: `;
  const lines = [
    `${where}${paint(code === undefined ? level : `${level}[${code}]`)}: ${style.bold(message)}`,
    ...(place?.position === undefined ? [] : excerptLines(place.position, label ?? '', paint, style)),
    ...(about === undefined ? [] : [`    ${style.dim('in:')} ${about}`]),
    `   ${style.green('fix:')} ${fix}`,
  ];
  return `${lines.join('\n')}\n\n`;
}

export function renderInputError(error: InputError, style: Style): string {
  return renderDiagnostic({ level: 'error', message: error.message, place: error, fix: error.fix }, style);
}
