/** A failure that the user can fix. Its message is the whole report: it is printed with no stack trace. */
export class UserError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
