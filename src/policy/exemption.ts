import type { Footprint } from '../kube/footprint.js';
import type { FieldPath } from '../kube/json.js';
import { quote } from '../text/escape.js';
import { anyGlob, type Matcher } from '../text/glob.js';
import type { ExemptionDocument } from './document.js';
import { PolicyError } from './policy-error.js';
import { isContainer, type RuleName, type Subject } from './rule.js';

export const DAY_MILLISECONDS = 86_400_000;

function endOfUtcDate(date: string, field: FieldPath): number {
  const start = Date.parse(`${date}T00:00:00Z`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(start) || new Date(start).toISOString().slice(0, 10) !== date) {
    throw new PolicyError(field, `${quote(date)} is not a date; write it as YYYY-MM-DD`);
  }
  return start + DAY_MILLISECONDS;
}

export class Exemption {
  readonly matchesNamespace: Matcher;
  /** The first millisecond at which it no longer holds. Infinity if it has no date. */
  readonly endsAt: number;
  private readonly matchesImage: Matcher | undefined;
  private readonly matchesVolume: Matcher | undefined;

  constructor(
    readonly document: ExemptionDocument,
    /** Its place in the policy's list. */
    readonly index: number,
  ) {
    const { namespaces, images, volumes, expires } = document;
    this.matchesNamespace = anyGlob(namespaces);
    this.matchesImage = images && anyGlob(images);
    this.matchesVolume = volumes && anyGlob(volumes);
    this.endsAt = expires === undefined ? Infinity : endOfUtcDate(expires, ['exemptions', index, 'expires']);
  }

  /** Every key must match. With both `images` and `volumes`, that is a volume which such a container mounts. */
  covers(rule: RuleName, subject: Subject | undefined, footprint: Footprint): boolean {
    const { matchesImage, matchesVolume } = this;
    if (this.document.rules?.includes(rule) === false) return false;
    if (matchesImage === undefined && matchesVolume === undefined) return true;
    if (subject === undefined) return false;
    if (isContainer(subject)) return matchesVolume === undefined && matchesImage?.(subject.image) === true;
    if (matchesVolume?.(subject.name) !== true) return false;
    return matchesImage === undefined || footprint.mounters(subject).some(({ image }) => matchesImage(image));
  }
}
