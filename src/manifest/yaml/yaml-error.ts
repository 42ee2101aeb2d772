/** Text that cannot be read. */
export class YamlError extends Error {
  constructor(
    /** From the start of the document. */
    readonly offset: number,
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

/** Text that may be sound, but passes one of our limits. */
export class YamlLimitError extends YamlError {}
