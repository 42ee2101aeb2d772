import { asString, valueAt, type JsonObject } from '../json.js';

const REQUIRED_NODES = ['spec', 'affinity', 'nodeAffinity', 'requiredDuringSchedulingIgnoredDuringExecution'];
const DAEMON_NODE = [...REQUIRED_NODES, 'nodeSelectorTerms', 0, 'matchFields', 0, 'values', 0];

/** The node that a DaemonSet's pod is meant for, which its controller names in the pod's affinity. */
export const daemonNodeOf = (pod: JsonObject): string | undefined => asString(valueAt(pod, DAEMON_NODE));
