import type { ScopeFlags } from '../../cli/flags/cluster.js';
import { readCluster, reportGaps, type ReadingFlags } from '../../cli/read-cluster.js';
import { gapsJson } from '../../report/gaps.js';
import { jsonText } from '../../report/json.js';
import { provenanceJson } from '../../report/provenance.js';
import { styleFor } from '../../report/style.js';
import { UserError } from '../../text/errors.js';
import { surveyNodes } from './read-cluster.js';
import { nodeJson } from './report/json.js';
import { nodesText } from './report/text.js';

export interface NodesFlags extends ReadingFlags, ScopeFlags {
  readonly selector?: string;
  readonly output: 'text' | 'json';
}

export async function showNodes(name: string | undefined, flags: NodesFlags): Promise<void> {
  const { selector } = flags;
  if (name !== undefined && selector !== undefined) throw new UserError('give a node name or --selector, not both');
  const { usages, gaps, provenance } = await readCluster(flags, async (reader, progress, { policy, provenance }) => ({
    provenance,
    usages: await surveyNodes(reader, {
      name: name?.replace(/^(?:nodes?|no)\//, ''),
      selector,
      assumedVersion: policy.kubelet.version,
      onProgress: (done, all) => progress.update(() => `Reading kubelets: ${done} of ${all}`),
    }),
    gaps: reader.gaps,
  }));

  const namespace = flags.allNamespaces === true ? undefined : flags.namespace;
  if (flags.output === 'json') {
    const result = {
      ...provenanceJson(provenance),
      nodes: usages.map((usage) => nodeJson(usage, namespace)),
      gaps: gapsJson(gaps),
    };
    process.stdout.write(jsonText(result));
  } else {
    process.stdout.write(nodesText(usages, namespace, provenance, styleFor(process.stdout, process.env)));
  }
  if (usages.length === 0 && gaps.length === 0) {
    process.stderr.write(selector === undefined ? 'The cluster has no nodes.\n' : 'No node matches the selector.\n');
  }
  reportGaps(gaps);
}
