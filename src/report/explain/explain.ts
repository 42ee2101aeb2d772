import { explainPod } from '../../analysis/explain/explanation.js';
import { fullestChecks } from '../../analysis/explain/live-workload.js';
import { playUsage } from '../../kube/eviction.js';
import { qosClass } from '../../kube/qos.js';
import { kubernetesVersion } from '../../kube/version.js';
import type { Style } from '../style.js';
import { objectName, page, paragraph } from '../usage/layout.js';
import { measuredPodJson } from '../usage/measured-pods.js';
import { evictionLimitLines } from './eviction-limits.js';
import { measuredLines, pastEvictionLines } from './live.js';
import { containerLines, cpuLines, emptyDirLines } from './parts.js';
import type { ExplainSubject } from './subject.js';
import { totalLines } from './totals.js';
import { verdictLines } from './verdict.js';

/** What happened comes first, then the limits that decide it, then where their figures come from. */
export function explainText(subject: ExplainSubject, style: Style): string {
  const { identity, footprint, source, kubeletMinor, usage, live } = subject;
  const outcome = usage && playUsage(footprint, usage, kubernetesVersion(kubeletMinor));
  const measured = fullestChecks(live?.pods ?? []);
  return page([
    [
      style.bold(objectName(identity.kind, identity.namespace, identity.name)),
      ...paragraph(`${source}; QoS class ${qosClass(footprint.pod)}; kubelet 1.${kubeletMinor}`).map(style.dim),
    ],
    live === undefined ? [] : pastEvictionLines(live, style),
    usage === undefined || outcome === undefined ? [] : verdictLines(footprint, usage, outcome, style),
    evictionLimitLines(subject, outcome?.checks ?? measured, style),
    live === undefined ? [] : measuredLines(footprint, live, usage === undefined && measured.length > 0, style),
    totalLines(footprint, style),
    containerLines(subject, style),
    emptyDirLines(subject, style),
    cpuLines(subject, style),
  ]);
}

export function explainJson(subject: ExplainSubject): unknown {
  const { identity, live } = subject;
  return {
    ...explainPod(identity, subject, subject),
    ...(live && { measured: live.pods.map(measuredPodJson), evictions: live.evictions }),
  };
}
