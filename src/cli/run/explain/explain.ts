import type { Gap } from '../../../cluster/gap.js';
import { Footprint } from '../../../kube/footprint.js';
import { MIRROR_ANNOTATION } from '../../../kube/identity.js';
import { asList, asString, formatPath, isObject, valueAt, type JsonObject } from '../../../kube/json.js';
import type { ObjectReference } from '../../../kube/object-reference.js';
import { isStoredPod } from '../../../kube/workloads.js';
import { withStoredOrigins } from '../../../policy/defaults/stored-origins.js';
import type { Evaluation } from '../../../policy/pipeline.js';
import type { Policy } from '../../../policy/policy.js';
import { explainJson, explainText } from '../../../report/explain/explain.js';
import type { ExplainSubject } from '../../../report/explain/subject.js';
import { gapsJson } from '../../../report/gaps.js';
import { jsonText } from '../../../report/json.js';
import { styleFor } from '../../../report/style.js';
import { UserError } from '../../../text/errors.js';
import { printable } from '../../../text/escape.js';
import { count } from '../../../text/words.js';
import { EXIT } from '../../exit-status.js';
import { scopeOf } from '../../flags/cluster.js';
import { loadPolicy } from '../../flags/common.js';
import type { ManifestFlags } from '../../flags/manifests.js';
import type { Use } from '../../flags/sizes.js';
import { readCluster, reportGaps, type ReadingFlags } from '../../read-cluster.js';
import { printInputErrors, readManifests } from '../../read-manifests.js';
import { sortTargets } from './targets.js';
import { withUses } from './what-if.js';

export interface ExplainFlags extends ManifestFlags, ReadingFlags {
  readonly use?: readonly Use[];
  readonly output: 'text' | 'json';
}

type Common = Pick<ExplainSubject, 'source' | 'kubeletMinor' | 'live'> & { readonly namespace: string };

function asStored({ pod }: Footprint, object: JsonObject): Footprint {
  const isMirror = valueAt(object, ['metadata', 'annotations', MIRROR_ANNOTATION]) != null;
  // The kubelet takes a static pod for critical, whatever its priority.
  const priority = isMirror && { priority: undefined, priorityClassName: 'system-node-critical' };
  return new Footprint({ ...withStoredOrigins(pod, object), ...priority });
}

function subjectsOf(
  object: JsonObject,
  { identity, pods }: Evaluation,
  { namespace, source, ...common }: Common,
): ExplainSubject[] {
  const stored = isStoredPod(identity, object);
  return pods.map((judged) => {
    const footprint = stored ? asStored(judged.footprint, object) : judged.footprint;
    const { path, emptyDirs } = footprint.pod;
    const volumes = asList(valueAt(object, [...path, 'volumes'])).filter(isObject);
    return {
      ...common,
      identity: { ...identity, namespace },
      footprint,
      source: pods.length === 1 ? source : `${source}, ${formatPath(path)}`,
      stored,
      otherVolumes: volumes
        .map(({ name }) => asString(name) ?? '')
        .filter((name) => !emptyDirs.some((each) => each.name === name)),
    };
  });
}

async function fromFiles(
  paths: readonly string[],
  flags: ExplainFlags,
  policy: Policy,
): Promise<{ subjects: ExplainSubject[]; failed: boolean }> {
  const subjects: ExplainSubject[] = [];
  if (paths.length === 0) return { subjects, failed: false };
  const manifests = await readManifests(paths, flags, policy, ({ object, evaluation, namespace, file }) => {
    const common = { namespace, source: `From ${printable(file)}`, kubeletMinor: policy.kubelet.minor };
    subjects.push(...subjectsOf(object, evaluation, common));
  });
  printInputErrors(manifests);
  return { subjects, failed: manifests.errors.length > 0 };
}

async function fromCluster(
  references: readonly ObjectReference[],
  flags: ExplainFlags,
  policy: Policy,
): Promise<{ subjects: ExplainSubject[]; gaps: readonly Gap[] }> {
  const { readLiveObject } = await import('../../../cluster/live-object.js');
  return readCluster(flags, async (reader) => {
    const namespace = scopeOf(flags, reader.connection) ?? 'default';
    const subjects: ExplainSubject[] = [];
    for (const reference of references) {
      const live = await readLiveObject(reader, reference, {
        namespace,
        policy,
        forcesDefaults: flags.defaults === true,
      });
      if (live === undefined) continue;
      const common = {
        namespace,
        live,
        source: 'From the cluster',
        kubeletMinor: live.kubeletMinor ?? policy.kubelet.minor,
      };
      subjects.push(...subjectsOf(live.object, live.evaluation, common));
    }
    return { subjects, gaps: reader.gaps };
  });
}

function print(subjects: readonly ExplainSubject[], gaps: readonly Gap[] | undefined, { output }: ExplainFlags): void {
  if (output === 'json') {
    const result = { pods: subjects.map(explainJson), ...(gaps && { gaps: gapsJson(gaps) }) };
    process.stdout.write(jsonText(result));
    return;
  }
  const style = styleFor(process.stdout, process.env);
  const rule = `\n${style.dim('─'.repeat(100))}\n\n`;
  process.stdout.write(subjects.map((subject) => explainText(subject, style)).join(rule));
}

export async function explain(written: readonly string[], flags: ExplainFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const { paths, references } = sortTargets(
    written,
    policy.catalog.kinds,
    (flags.kubeconfig ?? flags.context) !== undefined,
  );
  const files = await fromFiles(paths, flags, policy);
  // Beside a path that is wrong, what looks like a live object may be another slip.
  const cluster = references.length === 0 || files.failed ? undefined : await fromCluster(references, flags, policy);
  const all = [...files.subjects, ...(cluster?.subjects ?? [])];
  const isPartial = files.failed || (cluster?.gaps.length ?? 0) > 0;
  if (all.length === 0 && !isPartial)
    throw new UserError('nothing to explain: the input holds no Pod and no workload with a pod template');

  const shown = flags.use === undefined || all.length === 0 ? all : withUses(all, flags.use);
  print(shown, cluster?.gaps, flags);
  if (shown.length < all.length) {
    process.stderr.write(`Left out ${count(all.length - shown.length, 'pod')} with none of the names in --use.\n`);
  }
  if (files.failed) process.exitCode = EXIT.failed;
  reportGaps(cluster?.gaps ?? []);
}
