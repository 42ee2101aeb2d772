import { valueAt } from '../../kube/json.js';
import { defineRule } from '../rule.js';

const TTL_FIELD = ['spec', 'ttlSecondsAfterFinished'];

export const jobTtl = defineRule({
  name: 'job-ttl',
  defaultSetting: 'disabled',
  summary: 'A Job that no CronJob owns has no `ttlSecondsAfterFinished`.',
  why: "A finished Job's pods stay until it is deleted, and their logs and writable layers stay on the node with them.",
  remedy: 'Set `spec.ttlSecondsAfterFinished`, such as 86400 for a day.',

  check({ identity: { group, kind, controller }, object }) {
    if (kind !== 'Job' || group !== 'batch' || controller?.kind === 'CronJob') return [];
    if (valueAt(object, TTL_FIELD) != null) return [];
    return [
      {
        field: TTL_FIELD,
        message: "the Job has no TTL, so its pods' logs stay on the node",
        fix: 'set spec.ttlSecondsAfterFinished',
      },
    ];
  },
});
