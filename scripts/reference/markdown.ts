const cell = (text: string) => text.replaceAll('|', '\\|').replaceAll('<', '&lt;');

export const code = (text: string) => (text === '' ? '' : `\`${text}\``);

/** Text in backticks is left as it is, but for the bars that would end its cell. */
export function table(heads: string[], rows: string[][]): string {
  const escaped = (text: string) =>
    text.replace(/`[^`]*`|[^`]+/g, (part) => (part[0] === '`' ? part.replaceAll('|', '\\|') : cell(part)));
  const line = (cells: string[]) => `| ${cells.map(escaped).join(' | ')} |`;
  return [line(heads), `|${'---|'.repeat(heads.length)}`, ...rows.map(line)].join('\n');
}

export const page = (source: string, title: string, ...blocks: string[]) =>
  `<!-- Generated from ${source} by "npm run docs". -->\n# ${title}\n\n${blocks.join('\n\n')}\n`;
