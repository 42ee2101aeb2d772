import { scopeOf } from '../../cli/flags/cluster.js';
import { readCluster, reportGaps } from '../../cli/read-cluster.js';
import { gapsJson } from '../../report/gaps.js';
import { jsonText } from '../../report/json.js';
import { page, paragraph } from '../../report/layout.js';
import { provenanceJson } from '../../report/provenance.js';
import { styleFor } from '../../report/style.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';
import type { TopFlags } from './command.js';
import { sortedBy } from './pod-disk.js';
import { readTop } from './read-cluster.js';
import { podDiskJson, storedNote, topText } from './report.js';

/** Takes what follows `kubectl top`, where the word `pod` may be left out. */
function podNameIn(words: readonly string[], flags: TopFlags): string | undefined {
  const [first = '', ...rest] = words;
  if (/^(?:nodes?|no)(?:\/|$)/.test(first))
    throw new UserError('top shows pods; for nodes, run "ephemeral-guard nodes"');
  const [word, ...more] = /^(?:pods?|po)$/.test(first) ? rest : words;
  const name = word?.replace(/^(?:pods?|po)\//, '');
  if (name === undefined) return undefined;
  if (more.length > 0 || name.includes('/'))
    throw new UserError('give the name of one pod, or choose pods by their labels with -l');
  if (flags.selector !== undefined || flags.fieldSelector !== undefined)
    throw new UserError('give a pod name or a selector, not both');
  if (flags.allNamespaces === true) throw new UserError('a pod name needs one namespace; use -n in place of -A');
  return name;
}

export async function top(words: readonly string[], flags: TopFlags): Promise<void> {
  const name = podNameIn(words, flags);
  const { result, namespace, gaps, provenance } = await readCluster(
    flags,
    async (reader, progress, { policy, provenance }) => {
      const namespace = scopeOf(flags, reader.connection);
      const result = await readTop(reader, {
        ...{ namespace, name, policy, labelSelector: flags.selector, fieldSelector: flags.fieldSelector },
        onProgress: (done, all) => progress.update(() => `Reading kubelets: ${done} of ${all}`),
      });
      return { result, namespace, provenance, gaps: reader.gaps };
    },
  );

  const pods = sortedBy(flags.sortBy, result.pods);
  if (flags.output === 'json') {
    process.stdout.write(
      jsonText({ ...provenanceJson(provenance), pods: pods.map(podDiskJson), gaps: gapsJson(gaps) }),
    );
  } else if (pods.length > 0) {
    process.stdout.write(topText(pods, flags, styleFor(process.stdout, process.env)));
    const note = storedNote(result);
    if (note !== undefined) (flags.headers ? process.stdout : process.stderr).write(page([paragraph(note)]));
  } else if (gaps.length === 0) {
    const matching = (flags.selector ?? flags.fieldSelector) === undefined ? '' : ' that match';
    process.stderr.write(
      `No pods${matching} run in ${namespace === undefined ? 'the cluster' : `namespace ${quote(namespace)}`}.\n`,
    );
  }
  reportGaps(gaps);
}
