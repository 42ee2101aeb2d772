import { formatPath, type FieldPath } from '../kube/json.js';
import { UserError } from '../text/errors.js';

/** A policy value that has the right type and still cannot be used. */
export class PolicyError extends UserError {
  constructor(
    readonly field: FieldPath,
    readonly reason: string,
  ) {
    super(`${formatPath(field)}: ${reason}`);
  }
}
