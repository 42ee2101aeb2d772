import { createHash, timingSafeEqual } from 'node:crypto';

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Takes as long for a near miss as for any other. Nothing matches an empty secret. */
export const isSecret = (offered: string, secret: string): boolean =>
  secret !== '' && timingSafeEqual(digestOf(offered), digestOf(secret));
