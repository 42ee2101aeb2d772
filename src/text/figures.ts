const NANO = 1_000_000_000n;

type Unit = readonly [suffix: string, nanos: bigint];

const unitsOf = (base: bigint, suffixes: readonly string[]): Unit[] =>
  suffixes.map((suffix, index): Unit => [suffix, NANO * base ** BigInt(index + 1)]).reverse();

const BINARY_UNITS = unitsOf(1024n, ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']);
const DECIMAL_UNITS = unitsOf(1000n, ['k', 'M', 'G', 'T', 'P', 'E']);

/** `scaled` with its last `places` digits after the point, and no trailing zeros. */
function withPoint(scaled: bigint, places: number): string {
  const digits = scaled.toString().padStart(places + 1, '0');
  const point = digits.length - places;
  const fraction = digits.slice(point).replace(/0+$/, '');
  return fraction === '' ? digits.slice(0, point) : `${digits.slice(0, point)}.${fraction}`;
}

/** The value in the largest unit that gives it exactly, in at most four digits and two decimals. */
function exactIn(units: readonly Unit[], nanos: bigint): string | undefined {
  for (const [suffix, size] of units) {
    if (nanos < size) continue;
    if (nanos >= size * 10_000n) return undefined;
    if ((nanos * 100n) % size === 0n) return withPoint((nanos * 100n) / size, 2) + suffix;
  }
  return undefined;
}

/** A measured size in binary units, to three or four digits: `1.4Gi`, `410Mi`. */
export function roundedBytes(bytes: bigint): string {
  if (bytes < 0n) return `-${roundedBytes(-bytes)}`;
  const nanos = bytes * NANO;
  const unit = BINARY_UNITS.find(([, size]) => nanos >= size);
  if (unit === undefined) return bytes.toString();
  const [suffix, size] = unit;
  const places = nanos >= size * 100n ? 0 : nanos >= size * 10n ? 1 : 2;
  return withPoint((nanos * 10n ** BigInt(places) + size / 2n) / size, places) + suffix;
}

/** A count of cores, given in billionths: `250m`, `2`, `1500m`. */
export function readableCores(nanos: bigint): string {
  return nanos % NANO === 0n ? (nanos / NANO).toString() : `${withPoint(nanos, 6)}m`;
}

/** A declared size, given in billionths of a byte, as a person writes it: exact where that is short, else rounded. */
export function readableBytes(nanos: bigint): string {
  if (nanos < 0n) return `-${readableBytes(-nanos)}`;
  if (nanos < 1000n * NANO) return readableCores(nanos);
  const binary = exactIn(BINARY_UNITS, nanos);
  const decimal = exactIn(DECIMAL_UNITS, nanos);
  // On a tie of lengths the binary unit wins, as it is the one that people mostly write.
  if (binary !== undefined && (decimal === undefined || binary.length <= decimal.length + 1)) return binary;
  return decimal ?? roundedBytes(nanos / NANO);
}
