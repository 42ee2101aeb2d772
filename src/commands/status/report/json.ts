import type { JsonObject } from '../../../kube/json.js';
import type { InstallProblem } from '../problems.js';
import type { Protection } from '../protection.js';
import { currentReport, isCovered, type InstallStatus } from '../status.js';

export interface StatusReport extends InstallStatus {
  readonly context: string | undefined;
  readonly server: string;
  /** This program's. */
  readonly version: string;
  readonly problems: readonly InstallProblem[];
  /** Whether something could not be read. */
  readonly isPartial: boolean;
}

const timestamp = (time: number): string => new Date(time).toISOString();

const componentJson = (component: InstallStatus['webhook']): unknown =>
  typeof component === 'object' ? { ...component, release: component.release ?? null } : null;

function podsJson({ pods, covered, unmeasured, sources, exposed }: Protection): JsonObject {
  return {
    ...{ running: pods, covered, exposed: pods - covered - unmeasured, unmeasured, byRequest: sources },
    exposedWorkloads: exposed.map(({ request, peak, ...rest }) => ({
      ...rest,
      requestBytes: Number(request),
      peakBytes: Number(peak),
    })),
  };
}

/** What is absent or unknown is null. */
export function statusJson(status: StatusReport): JsonObject {
  const { context = null, server, version, problems, isPartial, namespaces, probe, protection, evictions } = status;
  const report = currentReport(status);
  return {
    ...{ context, server, version },
    healthy: problems.length === 0 && !isPartial,
    problems: problems.map(({ command = null, ...problem }) => ({ ...problem, command })),
    namespace: status.namespace,
    webhook: componentJson(status.webhook),
    monitor: componentJson(status.monitor),
    tellsAnyCaller: status.tellsAnyCaller === true,
    probe: probe === undefined ? null : { ...probe, namespace: probe.namespace ?? null },
    namespaces: namespaces?.map((each) => ({ ...each, covered: isCovered(each) })) ?? null,
    nodes:
      report === undefined
        ? null
        : { total: report.nodes, read: report.nodesRead, unread: report.unread, reportedAt: timestamp(report.time) },
    pods: protection === undefined ? null : podsJson(protection),
    disk: {
      requestedBytes: protection === undefined ? null : Number(protection.requestedBytes),
      usedBytes: report === undefined || report.nodesRead === 0 ? null : report.usedBytes,
      peakBytes: protection === undefined ? null : Number(protection.peakBytes),
    },
    evictions: evictions?.map(({ start, counts }) => ({ weekStart: timestamp(start), byCause: counts })) ?? null,
    pools: report?.pools ?? null,
  };
}
