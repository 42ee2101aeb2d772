import { expect, it } from 'vitest';
import { nearest } from '../../../src/text/suggest.js';

it.each([
  ['shpo', 'shop'],
  ['shp', 'shop'],
  ['Shop', 'shop'],
  ['stagin', 'staging'],
  ['memroy', 'memory'],
  ['cpus', 'cpu'],
  ['ephemeral-storage-requets', 'ephemeral-storage-request'],
])('%s is a typo of %s', (written, meant) => expect(nearest(written, ['other', meant])).toBe(meant));

it.each([
  ['gpu', 'cpu'],
  ['ml', 'db'],
  ['ml', 'mq'],
  ['prod', 'pods'],
  ['testing', 'tracing'],
  ['kube-public', 'kube-pulumi'],
  ['payments-prod', 'payments-dev'],
  ['ephemeral-storage-quota', 'ephemeral-storage-limit'],
])('%s is not a typo of %s', (written, other) => expect(nearest(written, [other])).toBeUndefined());
