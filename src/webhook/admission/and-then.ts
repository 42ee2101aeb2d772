export type Eventual<Value> = Value | Promise<Value>;

/** Goes on at once with a value that is already there, so that the usual request makes no promises. */
export const andThen = <Value, Next>(value: Eventual<Value>, next: (value: Value) => Next): Eventual<Next> =>
  value instanceof Promise ? value.then(next) : next(value);
