import type { WorkloadKind } from '../kube/workloads.js';
import type { Mode } from './modes.js';
import type { RuleName, RuleSetting } from './rule.js';

/** A quantity as a policy file spells it. */
export type Size = string | number;

export type MaximumName = 'podDiskRequest' | 'podDiskLimit' | 'containerDiskLimit' | 'diskEmptyDir' | 'memoryEmptyDir';

export interface SizeLimitDocument {
  readonly name?: string;
  readonly medium?: 'Memory' | 'Disk' | '';
  readonly size: Size;
}

export interface DefaultsDocument {
  readonly diskRequest?: Size;
  readonly maxPodDiskRequest?: Size;
  readonly memoryShare?: number;
  readonly memoryFallback?: Size | null;
  readonly sizeLimits?: readonly SizeLimitDocument[];
}

/** The keys that an override may set too. */
export interface SettingsDocument {
  readonly rules?: Readonly<Partial<Record<RuleName, RuleSetting>>>;
  readonly maximum?: Readonly<Partial<Record<MaximumName, Size | null>>>;
  readonly defaults?: DefaultsDocument;
}

interface OverrideDocument extends SettingsDocument {
  readonly namespaces: readonly string[];
}

export interface ExemptionDocument {
  readonly reason: string;
  readonly namespaces: readonly string[];
  readonly rules?: readonly RuleName[];
  readonly images?: readonly string[];
  readonly volumes?: readonly string[];
  /** `YYYY-MM-DD`. */
  readonly expires?: string;
  readonly skipDefaults?: boolean;
}

export const POLICY_API_VERSION = 'ephemeral-guard/v1';

/** A policy file's content, in the shape that policy.schema.json checks. */
export interface PolicyDocument extends SettingsDocument {
  readonly apiVersion?: typeof POLICY_API_VERSION;
  readonly kind?: 'Policy';
  readonly mode?: Mode;
  readonly lockMode?: boolean;
  readonly workloads?: 'warn' | 'deny';
  readonly excludedNamespaces?: readonly string[];
  readonly defaults?: DefaultsDocument & { readonly enabled?: boolean };
  readonly kubelet?: { readonly version?: string; readonly logBudget?: Size };
  readonly overrides?: readonly OverrideDocument[];
  readonly exemptions?: readonly ExemptionDocument[];
  readonly customWorkloads?: readonly WorkloadKind[];
}
