const WRITERS = 8;

/** Runs `task` for each index from `from` up to `to`, a few at a time. */
export async function inParallel(from: number, to: number, task: (index: number) => Promise<unknown>) {
  let next = from;
  const work = async () => {
    while (next < to) await task(next++);
  };
  await Promise.all(Array.from({ length: WRITERS }, work));
}
