import pLimit from 'p-limit';
import { fetchSummary, fetchThresholds } from '../../cluster/kubelets.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NODES, PODS } from '../../cluster/resources.js';
import { nodeOccupiedBy, OCCUPYING_PODS, readNode, type Node } from '../../kube/node.js';
import { readPlacedPod, type PlacedPod } from '../../kube/placed-pod.js';
import type { KubernetesVersion } from '../../kube/version.js';
import { Commitments, nodeUsage, type NodeUsage } from './node-usage.js';

interface SurveyOptions {
  /** One node, which then gets its eviction order. */
  readonly name: string | undefined;
  readonly selector: string | undefined;
  readonly assumedVersion: KubernetesVersion;
  readonly onProgress: (done: number, all: number) => void;
}

// A summary is large, so each node's is boiled down before too many more are asked for.
const NODES_AT_ONCE = 8;

async function readNodes(reader: ClusterReader, { name, selector }: SurveyOptions): Promise<Node[]> {
  if (name !== undefined) {
    const object = await reader.named(NODES, name, { effect: 'it is not shown' });
    return object === undefined ? [] : [readNode(object)];
  }
  const nodes: Node[] = [];
  await reader.each(NODES, { labelSelector: selector, effect: 'they are not shown' }, (object) => {
    nodes.push(readNode(object));
  });
  return nodes;
}

export async function surveyNodes(reader: ClusterReader, options: SurveyOptions): Promise<NodeUsage[]> {
  const nodes = await readNodes(reader, options);
  if (nodes.length === 0) return [];
  const commitments = new Map(nodes.map(({ name }) => [name, new Commitments()]));
  const only = options.name;
  const pods: PlacedPod[] = [];
  const fieldSelector = only === undefined ? OCCUPYING_PODS : `${OCCUPYING_PODS},spec.nodeName=${only}`;
  const effect =
    only === undefined ? 'requests and limits are not shown' : 'requests, limits and the eviction order are not shown';
  const listed = await reader.each(PODS, { fieldSelector, effect }, (object) => {
    commitments.get(nodeOccupiedBy(object) ?? '')?.add(object);
    if (only !== undefined) pods.push(readPlacedPod(object));
  });

  const slots = pLimit(NODES_AT_ONCE);
  let done = 0;
  const survey = async (node: Node): Promise<NodeUsage> => {
    const summary = await fetchSummary(reader, node.name, 'measured use is not shown');
    const kubelet = summary && { summary, thresholds: await fetchThresholds(reader, node.name) };
    options.onProgress(++done, nodes.length);
    const committed = listed ? commitments.get(node.name) : undefined;
    const ranked = listed && only !== undefined ? pods : undefined;
    return nodeUsage({ node, commitments: committed, kubelet, pods: ranked }, options.assumedVersion);
  };
  return Promise.all(nodes.map((node) => slots(() => survey(node))));
}
