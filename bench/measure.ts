/** One line of the benchmark's report. */
export interface Measure {
  name: string;
  /** The values as a reader wants them: "2.1 times (95 ms against 45 ms)". */
  result: string;
  /** Left out for a value that is only reported. */
  target?: { text: string; met: boolean };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** Runs the contenders in turn, round after round, so that a slow spell of the machine hits them all. */
export async function interleaved<Name extends string, Sample>(
  rounds: number,
  contenders: Record<Name, () => Sample | Promise<Sample>>,
): Promise<Record<Name, Sample[]>> {
  const names = Object.keys(contenders) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]])) as Record<Name, Sample[]>;
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) samples[name].push(await contenders[name]());
  }
  return samples;
}
