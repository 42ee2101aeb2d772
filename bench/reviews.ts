import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { DISK } from '../test/support/objects.js';

export type Workload = 'passing' | 'denied' | 'patched';

const RECORDED = readFileSync(new URL('review.json', import.meta.url), 'utf8');

/**
 * The recorded review with other names and sizes. Like the recording, a passing pod draws one warning. A denied or
 * patched one lacks a container's disk request and limit, and a tmpfs size.
 */
export function variedReview(workload: Workload, index: number, namespace = `team-${index % 50}`) {
  const review = JSON.parse(RECORDED);
  const { request } = review;
  const { metadata, spec } = request.object;
  request.uid = randomUUID();
  request.name = metadata.name = `shop-${index}`;
  request.namespace = metadata.namespace = namespace;
  const [app, logs] = spec.containers;
  app.resources.requests[DISK] = `${300 + (index % 700)}Mi`;
  app.resources.limits.memory = `${256 + (index % 512)}Mi`;
  logs.name = `logs-${index}`;
  spec.volumes[0].emptyDir.sizeLimit = `${100 + (index % 900)}Mi`;
  if (workload !== 'passing') {
    delete logs.resources.requests[DISK];
    delete logs.resources.limits[DISK];
    delete spec.volumes[1].emptyDir.sizeLimit;
  }
  return review;
}
