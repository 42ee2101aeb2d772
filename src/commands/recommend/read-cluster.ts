import type { ClusterReader } from '../../cluster/reader.js';
import { NODES } from '../../cluster/resources.js';
import { eachWorkload } from '../../cluster/workloads.js';
import { uidOf, type Identity } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { readNode, type Node } from '../../kube/node.js';
import { ownerKey } from '../../kube/owners.js';
import { readPlacedPod } from '../../kube/placed-pod.js';
import type { ClusterState } from '../../policy/cluster-state.js';
import type { Policy } from '../../policy/policy.js';
import { remembering } from '../../text/remember.js';
import type { UsageRecord } from '../../usage/record.js';
import { QuotaRoom } from './quota-room.js';
import { recommend } from './recommendation.js';
import type { Advice } from './report/advice.js';
import type { SampledUse } from './sampled-use.js';
import type { SizingOptions } from './sizing-basis.js';

interface AdviceOptions extends SizingOptions {
  /** Undefined for all. */
  readonly namespace: string | undefined;
  readonly policy: Policy;
  /** The histories in which to look for workloads that have no pod now, such as a CronJob between runs. */
  readonly stored: readonly UsageRecord[];
  /** False if `headroomPerMille` is only the built-in value, which the monitor's then overrides. */
  readonly setsHeadroom: boolean;
}

/** The top owners by `ownerKey`. It adds to `use` those that the monitor knows, and that have no pod now. */
async function readWorkloads(
  reader: ClusterReader,
  use: SampledUse,
  { namespace, policy, stored }: AdviceOptions,
): Promise<Map<string, JsonObject>> {
  const wanted = new Set(use.workloads.map(ownerKey));
  const recorded = new Set(stored.map((record) => `${record.namespace}/${record.workload}`));
  const names = new Set([
    ...use.workloads.map(({ kind }) => kind),
    ...stored.map(({ workload }) => workload.split('/')[0]),
  ]);
  const objects = new Map<string, JsonObject>();
  const visit = (object: JsonObject, identity: Identity): void => {
    const workload = { ...identity, namespace: identity.namespace ?? '', uid: uidOf(object) };
    const key = `${workload.kind}/${workload.name}`;
    const [template] = policy.catalog.podSpecs(identity, object);
    if (!wanted.has(ownerKey(workload))) {
      if (!recorded.has(`${workload.namespace}/${key}`) || template === undefined || identity.controller) return;
      use.addIdle(workload, readPlacedPod({ spec: template.spec }), key);
    }
    objects.set(ownerKey(workload), object);
  };
  const kinds = policy.catalog.kinds.filter(({ kind }) => names.has(kind));
  await eachWorkload(reader, kinds, { namespace, effect: 'they get no patch' }, visit);
  return objects;
}

/** Reads what a proposal must fit, and makes a recommendation for each workload in `use`. */
export async function adviseOn(
  reader: ClusterReader,
  use: SampledUse,
  state: ClusterState,
  options: AdviceOptions,
): Promise<Pick<Advice, 'recommendations' | 'nodesChecked'>> {
  const { policy, setsHeadroom, headroomPerMille } = options;
  const objects = await readWorkloads(reader, use, options);
  if (use.workloads.length === 0) return { recommendations: [], nodesChecked: true };
  const listed: Node[] = [];
  const nodesChecked = await reader.each(NODES, { effect: undefined }, (object) => listed.push(readNode(object)));
  const nodes = nodesChecked ? listed : undefined;
  const roomIn = remembering((name: string) => new QuotaRoom(state.in(name).quotas ?? []));
  const now = Date.now();
  const usages = use.results({ nodes, headroomPerMille: setsHeadroom ? headroomPerMille : undefined });
  const recommendations = usages.map((usage) => {
    const { workload } = usage;
    const context = { policy, namespace: state.in(workload.namespace), stage: 'decoded', now } as const;
    const object = objects.get(ownerKey(workload));
    return recommend(usage, { object, nodes, quotas: roomIn(workload.namespace), context }, options);
  });
  return { recommendations, nodesChecked };
}
