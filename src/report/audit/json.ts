import type { AuditResult } from '../../analysis/audit/audit.js';
import type { Eviction } from '../../analysis/audit/evictions.js';
import type { ExpiringExemption } from '../../analysis/audit/expiring-exemptions.js';
import type { AuditedNamespace } from '../../analysis/audit/namespaces.js';
import type { Gap } from '../../cluster/gap.js';
import type { JsonObject } from '../../kube/json.js';
import { gapsJson } from '../gaps.js';

function namespaceJson(namespace: AuditedNamespace): JsonObject {
  const { mode = null, defaults = null, quota = null, fixedByDefaults, ...rest } = namespace;
  return { ...rest, mode, defaults, mendedByDefaults: fixedByDefaults, quota };
}

function evictionJson({ owner, pods, cause, description, limit, resource, latest }: Eviction): JsonObject {
  return {
    ...{ kind: owner.kind, namespace: owner.namespace, name: owner.name, pods, cause, description },
    limit: limit === undefined ? null : { ...limit, name: limit.name ?? null },
    resource: resource ?? null,
    latest: { ...latest, node: latest.node ?? null },
  };
}

function exemptionJson({ exemption: { document, index }, daysLeft }: ExpiringExemption): JsonObject {
  const { reason, namespaces = ['*'], namespaceSelector = null, workloads = null, expires } = document;
  return { index, reason, namespaces, namespaceSelector, workloads, expires, daysLeft, expired: daysLeft < 0 };
}

/** The keys that `audit -o json` has beside `findings` and `summary`. */
export function auditJson({ namespaces, evictions, exemptions }: AuditResult, gaps: readonly Gap[]): JsonObject {
  return {
    namespaces: namespaces.map(namespaceJson),
    evictions: evictions.map(evictionJson),
    exemptions: exemptions.map(exemptionJson),
    gaps: gapsJson(gaps),
  };
}
