export type Matcher = (text: string) => boolean;

/** Compiles a pattern in which `*` matches any run of characters. It never backtracks, however many stars there are. */
export function glob(pattern: string): Matcher {
  const [prefix = '', ...middle] = pattern.split('*');
  const suffix = middle.pop();
  if (suffix === undefined) return (text) => text === pattern;
  return (text) => {
    if (!text.startsWith(prefix) || !text.endsWith(suffix)) return false;
    let position = prefix.length;
    for (const part of middle) {
      const found = text.indexOf(part, position);
      if (found < 0) return false;
      position = found + part.length;
    }
    return position <= text.length - suffix.length;
  };
}

export function anyGlob(patterns: readonly string[]): Matcher {
  // A generated list can name thousands of things exactly.
  const exact = new Set(patterns);
  const matchers = patterns.filter((pattern) => pattern.includes('*')).map(glob);
  return (text) => exact.has(text) || matchers.some((matches) => matches(text));
}
