/**
 * Parameters for `fc.assert`. `npm test` repeats one seed; `npm run fuzz` sets FUZZ_SCALE for many times the runs, with a
 * new seed unless FUZZ_SEED is set. A failure prints its seed.
 */
export function fuzzRuns(quickRuns: number) {
  const scale = Number(process.env.FUZZ_SCALE ?? 1);
  const seed = Number(process.env.FUZZ_SEED ?? (scale === 1 ? 20_261_225 : Date.now() % 2 ** 31));
  return { seed, numRuns: Math.ceil(quickRuns * scale) };
}
