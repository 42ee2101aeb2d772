export type Eventual<Value> = Value | Promise<Value>;

/**
 * Goes on at once with a value that is already there. An `await` would let every request of a batch be parsed before
 * the first is answered, and the garbage collector would then copy them all.
 */
export const andThen = <Value, Next>(value: Eventual<Value>, next: (value: Value) => Next): Eventual<Next> =>
  value instanceof Promise ? value.then(next) : next(value);
