/** Text that cannot be read, or that passes a limit. */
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
