import type { Gap } from '../../../cluster/gap.js';
import type { JsonObject } from '../../../kube/json.js';
import { gapsJson } from '../../../report/gaps.js';
import type { AuditResult } from '../audit.js';
import type { OwnerEvictions } from '../evictions.js';
import type { ExpiringExemption } from '../expiring-exemptions.js';
import type { AuditedNamespace } from '../namespaces.js';

function namespaceJson(namespace: AuditedNamespace): JsonObject {
  const { mode = null, defaults = null, quota = null, ...rest } = namespace;
  return { ...rest, mode, defaults, quota };
}

function evictionJson({ owner, pods, cause, description, limit, resource, latest }: OwnerEvictions): JsonObject {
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
