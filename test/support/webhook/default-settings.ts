import fc from 'fast-check';
import { RULES } from '../../../src/policy/rules/index.js';

const optional = (...values: unknown[]) => fc.constantFrom(undefined, ...values);

/** Policies that vary all that bears on the defaults. */
export const defaultsPolicies: fc.Arbitrary<any> = fc
  .record({
    rules: optional(
      Object.fromEntries(RULES.filter(({ isMeasured }) => !isMeasured).map(({ name }) => [name, 'error'])),
      {
        'emptydir-exceeds-request': 'warning',
      },
    ),
    maximum: fc.record({
      podDiskRequest: optional(undefined, '70Mi', '1Gi'),
      diskEmptyDir: optional('100Mi'),
      memoryEmptyDir: optional('48Mi'),
    }),
    minimum: fc.record({
      containerDiskRequest: optional(undefined, '60Mi'),
      podDiskRequest: optional(undefined, '65Mi'),
    }),
    defaults: fc.record({
      diskRequest: optional('1Mi', '1G'),
      maxPodDiskRequest: optional('0', '100Mi'),
      memoryShare: optional(0.5, 0.33),
      memoryFallback: optional('64Mi'),
      sizeLimits: optional([{ name: 'cache-*', size: '1Gi' }], [{ medium: 'Disk', size: '5Gi' }]),
    }),
  })
  .map((policy) => JSON.parse(JSON.stringify(policy)));
