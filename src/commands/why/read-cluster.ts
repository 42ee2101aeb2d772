import { readOwnersOf } from '../../cluster/controllers.js';
import { eachPodAndEviction, readEvictedEvents } from '../../cluster/evicted-pods.js';
import { readUsage } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { fullName, NAMESPACES, NODES } from '../../cluster/resources.js';
import { resourceOf } from '../../cluster/workloads.js';
import { creationTimeOf, type Identity } from '../../kube/identity.js';
import { asString, valueAt, type JsonObject } from '../../kube/json.js';
import { POD_KIND } from '../../kube/object-reference.js';
import { podEnd } from '../../kube/pod-end.js';
import { workloadOfPod } from '../../kube/workload-name.js';
import { ClusterState } from '../../policy/cluster-state.js';
import type { Policy } from '../../policy/policy.js';
import { UserError } from '../../text/errors.js';
import { printable, quote } from '../../text/escape.js';
import { nearest } from '../../text/suggest.js';
import { countsInodes } from '../../usage/disk-account.js';
import { diskEviction } from '../../usage/evictions.js';
import { EPHEMERAL_USAGES, storableKey } from '../../usage/format.js';
import { usageKeyOfPod } from '../../usage/identity.js';
import { DISK_INCIDENTS, readIncident, type Incident } from '../../usage/incident.js';
import { UsageRecords } from '../../usage/records.js';
import { readPresentDisk } from './read-node.js';
import { incidentCasualties, isRefusal, isUnderPressure, mergeCasualties, storedCasualties } from './story.js';
import type { Casualty, DiskEvidence, Story } from './story.js';
import { NODE_KIND, wouldName, type WhyTarget } from './target.js';

interface SeenPod {
  readonly object: JsonObject;
  readonly identity: Identity;
  readonly key: string;
  /** False for a deleted pod of which only the name is known. */
  readonly hasSpec: boolean;
}

/** What the target's namespace holds, or for a node the whole cluster. */
interface Traces {
  readonly pods: readonly SeenPod[];
  readonly records: UsageRecords;
  readonly incidents: readonly Incident[];
  readonly casualties: readonly Casualty[];
}

/** Pods are refused for as long as the kubelet reports DiskPressure, which is five minutes after the disk has room. */
const PRESSURE_HOLD_MS = 6 * 60_000;

async function readIncidents(reader: ClusterReader, effect: string | undefined, now: number): Promise<Incident[]> {
  // Both kinds come with the monitor, and a cluster without it has no gap.
  if ((await reader.served(EPHEMERAL_USAGES)) === undefined) return [];
  const objects = (await reader.list(DISK_INCIDENTS, { effect })) ?? [];
  return objects.flatMap((each) => readIncident(each, now) ?? []).sort((first, second) => second.start - first.start);
}

async function readTraces(reader: ClusterReader, target: WhyTarget, policy: Policy, now: number): Promise<Traces> {
  const { namespace, kind, name } = target;
  const [state, records] = [new ClusterState(() => now), new UsageRecords(now, policy.usage.windowMs)];
  const [events, incidents] = await Promise.all([
    readEvictedEvents(reader, namespace),
    // A tenant may not read them, and gets the same parts from its own namespace.
    readIncidents(reader, kind === NODE_KIND ? 'what filled the node is not known' : undefined, now),
    readUsage(reader, namespace, state, {
      usage: 'evictions whose pods and Events are gone are missing',
      onUsage: (object) => records.put(object),
    }),
  ]);
  const pods: SeenPod[] = [];
  const fieldSelector = kind === NODE_KIND ? `spec.nodeName=${name}` : undefined;
  const query = { namespace, fieldSelector, effect: 'their evictions may be missing' };
  await eachPodAndEviction(reader, events, query, (object, identity, hasSpec) => {
    const grouping = { ...policy.usage, manualRuns: state.manualRuns.in(identity.namespace ?? '') };
    pods.push({ object, identity, hasSpec, key: storableKey(usageKeyOfPod(object, grouping, now)) });
  });
  const live = pods.flatMap(({ object, identity: { namespace = '' }, key, hasSpec }): Casualty[] => {
    const end = podEnd(object);
    if (end === undefined) return [];
    const { uid, pod, node, time = now } = end;
    const known = hasSpec ? { workload: key, object } : { workload: undefined };
    return [{ uid, namespace, pod, node, time, end, eviction: diskEviction(object, now), ...known }];
  });
  const listed = incidents
    .flatMap(incidentCasualties)
    .filter((each) => each.namespace === (namespace ?? each.namespace));
  const stored = records.all.flatMap(storedCasualties);
  const known = new Set([...live, ...stored].map(({ uid }) => uid));
  const casualties = mergeCasualties(live, [...stored, ...listed.filter(({ uid }) => !known.has(uid))]);
  return { pods, records, incidents, casualties };
}

/** The target's own, of all that was read. */
async function narrow(
  reader: ClusterReader,
  target: WhyTarget,
  { pods, casualties }: Traces,
  { policy, now }: Pick<Story, 'policy' | 'now'>,
): Promise<Pick<Traces, 'pods' | 'casualties'>> {
  const { kind, name, namespace } = target;
  const workload = `${kind.kind}/${name}`;
  if (kind === NODE_KIND) {
    const own = pods.filter(({ object }) => asString(valueAt(object, ['spec', 'nodeName'])) === name);
    return { pods: own, casualties: casualties.filter(({ node }) => node === name) };
  }
  if (kind === POD_KIND) {
    const isOwn = (each: Casualty): boolean => (each.pod ?? each.workload) === (each.pod ? name : workload);
    return { pods: pods.filter(({ identity }) => identity.name === name), casualties: casualties.filter(isOwn) };
  }
  const identities = pods.map(({ identity }) => identity);
  const owners = await readOwnersOf(reader, identities, policy.catalog, namespace);
  const own = pods.filter(
    ({ object, identity, key }) =>
      [key, workloadOfPod(object, now)].includes(workload) ||
      owners.chainOf(identity).some((owner) => owner.kind === kind.kind && owner.name === name),
  );
  const [objects, keys] = [new Set(own.map(({ object }) => object)), new Set(own.map(({ key }) => key))];
  const isOwn = ({ object, workload: key, pod, eviction }: Casualty): boolean => {
    if (object !== undefined) return objects.has(object);
    // Jobs share a history with the other runs of their CronJob.
    if (kind.kind === 'Job' && eviction?.job !== undefined) return eviction.job === name;
    if (key === workload || (key !== undefined && kind.kind !== 'Job' && keys.has(key))) return true;
    return pod !== undefined && wouldName(target, pod);
  };
  return { pods: own, casualties: casualties.filter(isOwn) };
}

/** A name that nothing knows is an error, and not a clean answer. */
async function requireTarget(reader: ClusterReader, target: WhyTarget, { pods, casualties }: Traces): Promise<void> {
  const { kind, name, namespace } = target;
  if (namespace !== undefined) await reader.named(NAMESPACES, namespace, { effect: undefined });
  if (kind !== POD_KIND) {
    const type = kind === NODE_KIND ? NODES : await resourceOf(reader, kind);
    if (type === undefined) throw new UserError(`the cluster does not serve ${printable(fullName(kind))}`);
    await reader.named(type, name, { namespace, effect: 'it may not exist' });
    return;
  }
  const workloads = [...pods.map(({ key }) => key), ...casualties.map(({ workload }) => workload ?? '')];
  const names = [...pods.map(({ identity }) => identity.name), ...casualties.flatMap(({ pod }) => pod ?? [])];
  const meant = workloads.find((key) => key.split('/')[1] === name)?.toLowerCase() ?? nearest(name, names);
  throw new UserError(
    `namespace ${quote(namespace ?? '')} has no pod ${quote(name)}, and no Event or record of its eviction; ` +
      (meant === undefined ? 'check -n, or name its workload, as in deploy/NAME' : `did you mean ${quote(meant)}?`),
  );
}

function incidentOf({ uid, node, time }: Casualty, incidents: readonly Incident[]): Incident | undefined {
  const covers = ({ start, end = Infinity }: Incident): boolean => start <= time && time <= end + PRESSURE_HOLD_MS;
  const own = incidents.filter((incident) => incident.node === node);
  return own.find(({ evicted }) => evicted.some((victim) => victim.uid === uid)) ?? own.find(covers);
}

function recordedDisk(lead: Casualty | undefined, incident: Incident | undefined): DiskEvidence | undefined {
  const { shortage, disk } = lead?.eviction ?? {};
  if (incident?.disk && (!shortage || countsInodes(incident.disk) === (shortage.resource === 'inodes'))) {
    return { account: incident.disk, source: 'incident', hostPathWriters: incident.hostPathWriters };
  }
  return disk && { account: disk, source: 'usage', hostPathWriters: undefined };
}

export async function readStory(reader: ClusterReader, target: WhyTarget, policy: Policy): Promise<Story> {
  const now = reader.connection.serverTime() ?? Date.now();
  const traces = await readTraces(reader, target, policy, now);
  const { pods, casualties } = await narrow(reader, target, traces, { policy, now });
  const isNode = target.kind === NODE_KIND;
  const ownIncidents = traces.incidents.filter(({ node }) => isNode && node === target.name);
  const isRecorded = traces.records.get(target.namespace ?? '', `${target.kind.kind}/${target.name}`) !== undefined;
  const isWhole = reader.gaps.length === 0;
  if (pods.length + casualties.length + ownIncidents.length === 0 && !isRecorded && isWhole) {
    await requireTarget(reader, target, traces);
  }

  const [latest] = ownIncidents;
  // Of a node, the question is what filled it. A spell that is going on comes before the last that evicted a pod.
  const isGoingOn = latest !== undefined && latest.end === undefined;
  const lead = isNode
    ? casualties.find((each) => isUnderPressure(each) && (!isGoingOn || incidentOf(each, [latest]) !== undefined))
    : (casualties.find((each) => !isRefusal(each)) ?? casualties[0]);
  const isAboutDisk = lead === undefined ? isNode : isUnderPressure(lead) || isRefusal(lead);
  const incident = lead === undefined ? latest : isAboutDisk ? incidentOf(lead, traces.incidents) : undefined;
  const node = isNode ? target.name : lead?.node;
  const disk =
    recordedDisk(lead, incident) ??
    (node !== undefined && (isNode || isUnderPressure(lead))
      ? await readPresentDisk(reader, node, lead?.eviction?.shortage, { policy, now, isRequired: isNode })
      : undefined);
  const [survivor] = (lead === undefined ? pods : traces.pods.filter(({ key }) => key === lead.workload))
    .map(({ object }) => object)
    .filter((object) => podEnd(object) === undefined)
    .sort((first, second) => creationTimeOf(second) - creationTimeOf(first));
  return {
    ...{ target, casualties, lead, incident, disk, survivor, isWhole, policy, now },
    otherIncidents: ownIncidents.filter((other) => other !== incident),
    records: traces.records,
    connectionFlags: reader.connection.kubectlFlags,
  };
}
