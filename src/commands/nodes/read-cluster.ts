import { eachKubelet, type KubeletView } from '../../cluster/kubelets.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NODES, PODS } from '../../cluster/resources.js';
import { readNodeImages } from '../../kube/images.js';
import type { JsonObject } from '../../kube/json.js';
import { nodeOccupiedBy, OCCUPYING_PODS, readNode, type Node } from '../../kube/node.js';
import { readPlacedPod, type PlacedPod } from '../../kube/placed-pod.js';
import type { KubernetesVersion } from '../../kube/version.js';
import { NodeContents } from './disks.js';
import { Commitments, nodeUsage, type NodeUsage } from './node-usage.js';

interface SurveyOptions {
  /** One node, which then gets its eviction order. */
  readonly name: string | undefined;
  readonly selector: string | undefined;
  readonly assumedVersion: KubernetesVersion;
  readonly onProgress: (done: number, all: number) => void;
}

/** A node, and what is gathered of its pods as they are listed. */
interface ListedNode {
  readonly node: Node;
  readonly commitments: Commitments;
  readonly contents: NodeContents;
}

async function readNodes(reader: ClusterReader, { name, selector }: SurveyOptions): Promise<Map<string, ListedNode>> {
  const nodes = new Map<string, ListedNode>();
  const add = (object: JsonObject): void => {
    const node = readNode(object);
    nodes.set(node.name, { node, commitments: new Commitments(), contents: new NodeContents(readNodeImages(object)) });
  };
  if (name === undefined) await reader.each(NODES, { labelSelector: selector, effect: 'they are not shown' }, add);
  else {
    const object = await reader.named(NODES, name, { effect: 'it is not shown' });
    if (object !== undefined) add(object);
  }
  return nodes;
}

export async function surveyNodes(reader: ClusterReader, options: SurveyOptions): Promise<NodeUsage[]> {
  const nodes = await readNodes(reader, options);
  if (nodes.size === 0) return [];
  const only = options.name;
  const pods: PlacedPod[] = [];
  const fieldSelector = only === undefined ? OCCUPYING_PODS : `${OCCUPYING_PODS},spec.nodeName=${only}`;
  const effect =
    only === undefined ? 'requests and limits are not shown' : 'requests, limits and the eviction order are not shown';
  const arePodsListed = await reader.each(PODS, { fieldSelector, effect }, (object) => {
    const listed = nodes.get(nodeOccupiedBy(object) ?? '');
    listed?.commitments.add(object);
    listed?.contents.add(object);
    if (only !== undefined) pods.push(readPlacedPod(object));
  });

  const usageOf = (listed: ListedNode, kubelet?: KubeletView): NodeUsage => {
    const known = arePodsListed ? { ...listed, pods: only === undefined ? undefined : pods } : { node: listed.node };
    return nodeUsage({ ...known, kubelet }, options.assumedVersion);
  };
  const measured = new Map<string, NodeUsage>();
  const visit = (name: string, kubelet: KubeletView): void => {
    const listed = nodes.get(name);
    if (listed !== undefined) measured.set(name, usageOf(listed, kubelet));
    options.onProgress(measured.size, nodes.size);
  };
  await eachKubelet(reader, [...nodes.keys()], visit, 'measured use is not shown');
  return Array.from(nodes, ([name, listed]) => measured.get(name) ?? usageOf(listed));
}
