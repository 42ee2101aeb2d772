import { Counter, type CounterConfiguration } from 'prom-client';

/** A counter for the request path. It hands its counts to prom-client only on a scrape, as `inc` there sorts and checks labels. */
export class Tally {
  private readonly pending = new Map<string, { amount: number }>();

  constructor(configuration: CounterConfiguration<string> & { readonly labelNames: readonly string[] }) {
    const counter: Counter = new Counter({
      ...configuration,
      collect: () => {
        for (const [key, { amount }] of this.pending) counter.labels(...key.split(' ')).inc(amount);
        this.pending.clear();
      },
    });
  }

  /** `labels` are the values in the order of their names, with a space between two. */
  add(labels: string, amount = 1): void {
    const count = this.pending.get(labels);
    if (count === undefined) this.pending.set(labels, { amount });
    else count.amount += amount;
  }
}
