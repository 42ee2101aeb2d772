import type { Quantity } from '../kube/quantity.js';
import { parseTemplatePath } from '../kube/template-path.js';
import { WELL_KNOWN_WORKLOADS } from '../kube/well-known-workloads.js';
import { BUILT_IN_WORKLOADS, isPod, WorkloadCatalog, type WorkloadKind } from '../kube/workloads.js';
import { quote } from '../text/escape.js';
import { anyGlob, type Matcher } from '../text/glob.js';
import type { PolicyDocument } from './document.js';
import { Exemption } from './exemption.js';
import { effectiveDefaults, effectiveMode, type Mode, type NamespaceLabels } from './modes.js';
import { PolicyError } from './policy-error.js';
import type { Rule, Severity } from './rule.js';
import { RULES } from './rules/index.js';
import { BUILT_IN_SETTINGS, readLayer, readSize, withLayer, type Settings, type SettingsLayer } from './settings.js';

interface KubeletSettings {
  /** The 34 of 1.34. */
  readonly minor: number;
  readonly logBudget: Quantity;
}

/** The policy as it holds in one namespace. */
export interface NamespacePolicy extends Settings {
  readonly kubelet: KubeletSettings;
  readonly activeRules: readonly { readonly rule: Rule; readonly severity: Severity }[];
  /** Those that name the namespace, expired or not. */
  readonly exemptions: readonly Exemption[];
}

// Namespaces that match the same overrides and exemptions share one entry, so real policies need only a few.
const MOST_RESOLVED = 1024;

function readKubelet({
  version = '1.34',
  logBudget = '50Mi',
}: NonNullable<PolicyDocument['kubelet']>): KubeletSettings {
  const minor = /^v?1\.(\d{1,3})(?:\.|$)/.exec(version)?.[1];
  if (minor === undefined) {
    throw new PolicyError(['kubelet', 'version'], `${quote(version)} is not a Kubernetes version; write it as "1.34"`);
  }
  return { minor: Number(minor), logBudget: readSize(logBudget, ['kubelet', 'logBudget'], 'zero-allowed') };
}

function checkCustomWorkload(custom: WorkloadKind, index: number): void {
  if (isPod(custom) || BUILT_IN_WORKLOADS.some(({ group, kind }) => group === custom.group && kind === custom.kind)) {
    throw new PolicyError(['customWorkloads', index, 'kind'], `${custom.kind} is built in; remove this entry`);
  }
  for (const [position, path] of custom.templates.entries()) {
    if (parseTemplatePath(path) !== undefined) continue;
    const reason = `${quote(path)} is not a template path; write keys joined by dots, with [*] for a list and .* for a map`;
    throw new PolicyError(['customWorkloads', index, 'templates', position], reason);
  }
}

/** A policy, ready for use. The document must fit the schema; what the schema cannot check throws a PolicyError. */
export class Policy {
  readonly mode: Mode;
  readonly workloads: 'warn' | 'deny';
  readonly kubelet: KubeletSettings;
  readonly catalog: WorkloadCatalog;
  readonly exemptions: readonly Exemption[];
  private readonly excluded: ReadonlySet<string>;
  private readonly base: Settings;
  private readonly overrides: readonly { readonly matchesNamespace: Matcher; readonly layer: SettingsLayer }[];
  private readonly resolved = new Map<string, NamespacePolicy>();

  constructor(readonly document: PolicyDocument = {}) {
    const { customWorkloads = [], overrides = [], exemptions = [] } = document;
    customWorkloads.forEach(checkCustomWorkload);
    this.mode = document.mode ?? 'warn';
    this.workloads = document.workloads ?? 'warn';
    this.kubelet = readKubelet(document.kubelet ?? {});
    this.catalog = new WorkloadCatalog([...BUILT_IN_WORKLOADS, ...WELL_KNOWN_WORKLOADS, ...customWorkloads]);
    this.exemptions = exemptions.map((exemption, index) => new Exemption(exemption, index));
    this.excluded = new Set(document.excludedNamespaces ?? ['kube-system']);
    this.base = withLayer(BUILT_IN_SETTINGS, readLayer(document, []));
    this.overrides = overrides.map((override, index) => ({
      matchesNamespace: anyGlob(override.namespaces),
      layer: readLayer(override, ['overrides', index]),
    }));
  }

  excludes(namespace: string): boolean {
    return this.excluded.has(namespace);
  }

  modeFor(labels: NamespaceLabels): Mode {
    return effectiveMode(labels.mode, this.mode, this.document.lockMode ?? false);
  }

  addsDefaultsFor(labels: NamespaceLabels): boolean {
    return effectiveDefaults(labels.defaults, this.document.defaults?.enabled ?? false);
  }

  in(namespace: string): NamespacePolicy {
    let key = '';
    for (const entry of this.overrides) key += entry.matchesNamespace(namespace) ? '1' : '0';
    for (const entry of this.exemptions) key += entry.matchesNamespace(namespace) ? '1' : '0';
    let resolved = this.resolved.get(key);
    if (resolved === undefined) {
      if (this.resolved.size >= MOST_RESOLVED) this.resolved.clear();
      this.resolved.set(key, (resolved = this.resolve(namespace)));
    }
    return resolved;
  }

  private resolve(namespace: string): NamespacePolicy {
    const settings = this.overrides
      .filter(({ matchesNamespace }) => matchesNamespace(namespace))
      .reduce((merged, { layer }) => withLayer(merged, layer), this.base);
    return {
      ...settings,
      kubelet: this.kubelet,
      activeRules: RULES.flatMap((rule) => {
        const severity = settings.rules[rule.name] ?? rule.defaultSetting;
        return severity === 'disabled' ? [] : [{ rule, severity }];
      }),
      exemptions: this.exemptions.filter(({ matchesNamespace }) => matchesNamespace(namespace)),
    };
  }
}
