import { cellName, page, paragraph } from '../../../report/layout.js';
import type { Style } from '../../../report/style.js';
import { table } from '../../../report/table.js';
import type { Snapshot } from '../../../snapshot/snapshot.js';
import { durationText } from '../../../text/duration.js';
import { printable, quote } from '../../../text/escape.js';
import { count } from '../../../text/words.js';
import type { EvictionGroup } from '../recent.js';
import { ago, causeText, NO_RECORDS, ourCommand } from '../words.js';

const MAX_ROWS = 8;
const indent = '  ';

const SECTIONS: readonly { readonly title: string; readonly causes: readonly EvictionGroup['cause'][] }[] = [
  { title: 'The node ran low on disk', causes: ['node-pressure'] },
  { title: 'The pod passed a limit of its own', causes: ['emptyDir', 'container', 'pod'] },
  { title: 'The node is said to have run low on disk, but nothing confirms it', causes: ['unconfirmed'] },
  { title: 'The kubelet refused to start the pod', causes: ['refused'] },
  { title: 'Not over disk', causes: ['other'] },
];

const podsIn = (groups: readonly EvictionGroup[]): number =>
  groups.reduce((sum, { evictions }) => sum + evictions.length, 0);

function subjectOf({ cause, evictions: [{ node, namespace = '', workload, pod = '' }] }: EvictionGroup): string {
  return cause === 'node-pressure' ? `node/${node ?? '?'}` : `${namespace}/${workload ?? `Pod/${pod}`}`;
}

/** Only a user who sees the whole cluster can ask about a node. */
function commandFor(snapshot: Snapshot, { cause, evictions: [latest] }: EvictionGroup): string {
  const { node, namespace = '', pod, workload = '' } = latest;
  return cause === 'node-pressure' && node !== undefined && snapshot.scope.namespace === undefined
    ? ourCommand(snapshot, 'why', `node/${node}`)
    : ourCommand(snapshot, 'why', pod ?? workload.toLowerCase(), '-n', namespace);
}

function sectionLines(snapshot: Snapshot, title: string, groups: readonly EvictionGroup[], style: Style): string[] {
  const [largest] = groups;
  if (largest === undefined) return [];
  const shown = groups.slice(0, MAX_ROWS);
  const rows = shown.map((group) => {
    const [latest] = group.evictions;
    const detail = latest.limit === undefined ? '' : causeText(latest);
    return [
      cellName(subjectOf(group), 44),
      count(group.evictions.length, 'pod'),
      `last ${ago(snapshot, latest.time)}`,
      detail,
    ];
  });
  const lines = table(rows, { indent, right: [1] }).flatMap((line, index) => {
    const cause = shown[index]?.diagnosis?.cause;
    return [line, ...(cause === undefined ? [] : paragraph(cause, indent + indent))];
  });
  return [
    style.bold(`${title}: ${count(podsIn(groups), 'pod')}`),
    ...lines,
    ...(groups.length > MAX_ROWS ? [`${indent}and ${groups.length - MAX_ROWS} more, which -o json lists`] : []),
    `${indent}Next: ${commandFor(snapshot, largest)}`,
  ];
}

export function recentText(snapshot: Snapshot, groups: readonly EvictionGroup[], style: Style): string {
  const { scope, policy, histories, gaps } = snapshot;
  const hasRecords = !histories.isEmpty;
  const evicted = podsIn(groups.filter(({ cause }) => cause !== 'refused'));
  const where = scope.namespace === undefined ? 'the cluster' : `namespace ${quote(scope.namespace)}`;
  const when = hasRecords ? ` in the last ${durationText(policy.usage.windowMs)}` : '';
  const headline = `Found ${evicted === 0 ? 'no eviction' : count(evicted, 'eviction')} in ${printable(where)}${when}.`;
  const caveat = gaps.length > 0 ? 'Not all that could show one was read.' : hasRecords ? undefined : NO_RECORDS;
  return page([
    [style.bold(headline), ...(caveat === undefined ? [] : paragraph(caveat))],
    ...SECTIONS.map(({ title, causes }) =>
      sectionLines(
        snapshot,
        title,
        groups.filter(({ cause }) => causes.includes(cause)),
        style,
      ),
    ),
  ]);
}
