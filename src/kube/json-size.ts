/** What decides how much memory JSON takes once it is parsed. That can be twenty times its length. */
export interface JsonSize {
  readonly depth: number;
  /** Lists count as objects. */
  readonly objects: number;
  readonly keysAndValues: number;
}

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\,:{}[]');

/** Measures JSON without parsing it. */
export function jsonSize(json: Buffer): JsonSize {
  const size = { depth: 0, objects: 0, keysAndValues: 0 };
  let depth = 0;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index];
    if (byte === QUOTE) inString = !inString;
    else if (inString) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === COMMA || byte === COLON) size.keysAndValues++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      size.objects++;
      size.depth = Math.max(size.depth, ++depth);
    }
  }
  return size;
}
