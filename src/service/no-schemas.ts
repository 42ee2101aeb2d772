const unused = (): never => {
  throw new Error('no route has a schema');
};

/** Fastify options that keep it from loading its two schema compilers, which take memory that we have no use for. */
export const NO_SCHEMAS = {
  schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
};
