import type { JsonObject } from '../kube/json.js';
import { LABEL_OPERATORS } from '../kube/label-selector.js';
import { POLICY_API_VERSION } from './document.js';
import { MODES } from './modes.js';
import { RULES } from './rules/index.js';

const text = (description?: string, pattern?: string): JsonObject => ({
  ...(description !== undefined && { description }),
  type: 'string',
  ...(pattern !== undefined && { pattern }),
});
const flag = (description: string): JsonObject => ({ description, type: 'boolean' });
const size = (description: string): JsonObject => ({ description, type: ['string', 'number'] });
const sizeOrNull = (description: string): JsonObject => ({ description, type: ['string', 'number', 'null'] });
const list = (description: string, items: JsonObject): JsonObject => ({ description, type: 'array', items });
const filledList = (description: string, items: JsonObject): JsonObject => ({
  ...list(description, items),
  minItems: 1,
});
const defined = (name: string): JsonObject => ({ $ref: `#/definitions/${name}` });

/** An object with no other keys, so that a misspelt one is an error. */
const keys = <Properties extends JsonObject>(
  properties: Properties,
  more: JsonObject = {},
): JsonObject & { readonly properties: Properties } => ({
  type: 'object',
  additionalProperties: false,
  ...more,
  properties,
});

const NON_EMPTY = { type: 'string', minLength: 1 };
// Helm checks these patterns too, with Go's regular expressions, which have no lookahead.
const LABEL_KEY = text(undefined, '^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?$');
const LABEL_VALUE = text(undefined, '^([A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)?$');

const DEFAULTS = {
  diskRequest: size('The request for a container that has none. Built in: 50Mi.'),
  maxPodDiskRequest: size("How far the pod's request is raised to cover its disk emptyDirs. Built in: 2Gi."),
  memoryShare: {
    description: 'The share of the memory limit that a Memory emptyDir with no sizeLimit gets. Built in: 1.',
    type: 'number',
    exclusiveMinimum: 0,
    maximum: 1,
  },
  memoryFallback: sizeOrNull('The sizeLimit of a Memory emptyDir that no memory limit bounds. Built in: none.'),
  sizeLimits: defined('sizeLimits'),
  includeKueue: flag(
    'Whether the pods that Kueue manages get disk requests too. Their ClusterQueues must cover ephemeral-storage. Built in: false.',
  ),
  learned: defined('learned'),
};

/** The keys that an override can set too. */
const SETTINGS = {
  rules: defined('rules'),
  maximum: defined('maximum'),
  minimum: defined('minimum'),
  helpUrl: {
    ...text('A page of your own, which denials link to.', '^https?://[!-~]{1,500}$'),
    type: ['string', 'null'],
  },
};

const SCOPE = { namespaces: defined('globs'), namespaceSelector: defined('namespaceSelector') };
const NEEDS_SCOPE = { if: { required: ['namespaceSelector'] }, else: { required: ['namespaces'] } };

const REQUIREMENT = keys(
  { key: LABEL_KEY, operator: { enum: LABEL_OPERATORS }, values: filledList('For In and NotIn.', LABEL_VALUE) },
  {
    required: ['key', 'operator'],
    if: { properties: { operator: { enum: ['Exists', 'DoesNotExist'] } } },
    then: { properties: { values: false } },
    else: { required: ['values'] },
  },
);

const EXEMPTION = keys(
  {
    reason: text('Why it is needed.', '\\S'),
    ...SCOPE,
    workloads: filledList(
      'Workloads, such as Deployment/legacy-*.',
      text(undefined, '^(\\*|[A-Z*][A-Za-z0-9*]*/[^/]+)$'),
    ),
    rules: filledList('The rules that it lifts. Built in: all.', defined('ruleName')),
    images: filledList('Only findings about a container with such an image.', NON_EMPTY),
    volumes: filledList(
      'Only findings about a volume with such a name. With images, such a container must mount it.',
      NON_EMPTY,
    ),
    expires: text('The last UTC date on which it holds, as YYYY-MM-DD.'),
    skipDefaults: flag('Whether the values that it exempts get no default either. Built in: false.'),
  },
  { required: ['reason'], ...NEEDS_SCOPE },
);

const CUSTOM_WORKLOAD = keys(
  {
    group: text('The API group.', '^[a-z0-9][-a-z0-9.]*$'),
    kind: text('The kind.', '^[A-Z][A-Za-z0-9]*$'),
    resource: text('The lower-case plural.', '^[a-z][-a-z0-9]*$'),
    templates: filledList('Paths to pod templates, with [*] for a list and .* for a map.', NON_EMPTY),
  },
  { required: ['group', 'kind', 'resource', 'templates'] },
);

const PROPERTIES = {
  apiVersion: { enum: [POLICY_API_VERSION] },
  kind: { enum: ['Policy'] },
  mode: { description: 'The mode of a namespace that has no ephemeral-guard/mode label. Built in: warn.', enum: MODES },
  lockMode: flag('Whether a label can only make the mode stricter. Built in: false.'),
  workloads: {
    description:
      'Whether an enforcing namespace warns about a workload that has an error, or denies it. Built in: warn.',
    enum: ['warn', 'deny'],
  },
  excludedNamespaces: list(
    'Exact names of namespaces that are never checked or patched. Your list replaces the built-in one: kube-system.',
    text(undefined, '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'),
  ),
  ...SETTINGS,
  defaults: keys({
    enabled: flag('Whether a namespace with no ephemeral-guard/defaults label gets defaults. Built in: false.'),
    ...DEFAULTS,
  }),
  platform: {
    description:
      'With gke-autopilot, a disk request is also the limit, and a container with none gets 1Gi. The webhook and the commands that read a cluster tell it from the nodes. Built in for files: standard.',
    enum: ['standard', 'gke-autopilot'],
  },
  kubelet: keys({
    version: text('The Kubernetes version, in quotes, for commands that read no cluster. Built in: "1.34".'),
    logBudget: size('containerLogMaxFiles times containerLogMaxSize on your nodes. Built in: 50Mi.'),
    imageFilesystem: {
      description:
        "Whether images and writable layers share the kubelet's disk, for commands that read no node. Built in: shared.",
      enum: ['shared', 'separate'],
    },
  }),
  usage: keys({
    groupByLabels: list(
      'Pod labels that group one-off pods for measured use. The first that a pod has wins.',
      LABEL_KEY,
    ),
    window: text('How long a measured peak counts, from 1m to 400d. Built in: 35d.'),
    headroom: text(
      'What is added to measured use to give a request. A batch workload can get more. Built in: 20%.',
      '^([0-9]{1,3}(\\.[0-9])?|1000)%$',
    ),
  }),
  overrides: list(
    'Other rules, minimum, maximum, defaults or helpUrl for the namespaces that an entry names with namespaces or namespaceSelector. Those that match are merged in order.',
    keys({ ...SCOPE, ...SETTINGS, defaults: keys(DEFAULTS) }, NEEDS_SCOPE),
  ),
  exemptions: list('Findings to drop. Every key that is given must match.', EXEMPTION),
  customWorkloads: list('Custom kinds that hold pod templates.', CUSTOM_WORKLOAD),
};

const DEFINITIONS = {
  globs: filledList('Namespace names, in which * matches any run of characters.', NON_EMPTY),
  namespaceSelector: keys(
    {
      matchLabels: { type: 'object', minProperties: 1, propertyNames: LABEL_KEY, additionalProperties: LABEL_VALUE },
      matchExpressions: filledList('Requirements that must all hold.', REQUIREMENT),
    },
    { description: "A label selector on the namespace's labels.", minProperties: 1 },
  ),
  ruleName: { enum: RULES.map(({ name }) => name) },
  ruleSetting: { enum: ['error', 'warning', 'disabled'] },
  advice: { description: 'Measured use never denies a pod.', enum: ['warning', 'disabled'] },
  rules: keys(
    Object.fromEntries(RULES.map(({ name, isMeasured }) => [name, defined(isMeasured ? 'advice' : 'ruleSetting')])),
    {
      description: 'The severity of each rule: error, warning or disabled.',
    },
  ),
  maximum: keys(
    {
      podDiskRequest: sizeOrNull("The pod's ephemeral-storage request."),
      podDiskLimit: sizeOrNull("The pod's ephemeral-storage limit."),
      containerDiskLimit: sizeOrNull("One container's ephemeral-storage limit."),
      diskEmptyDir: sizeOrNull("A disk emptyDir's sizeLimit."),
      memoryEmptyDir: sizeOrNull("A Memory emptyDir's sizeLimit."),
    },
    { description: 'Values above these break the maximum-size rule. In an override, null removes one.' },
  ),
  minimum: keys(
    {
      containerDiskRequest: sizeOrNull("One container's ephemeral-storage request."),
      podDiskRequest: sizeOrNull("The pod's ephemeral-storage request."),
    },
    { description: 'Requests below these break the minimum-size rule. In an override, null removes one.' },
  ),
  learned: keys({
    enabled: flag('Whether pods that get defaults also get the requests that the monitor proposes. Built in: true.'),
    raiseWritten: flag('Whether a written request that is below the proposal is raised to it. Built in: true.'),
    maxPodDiskRequest: sizeOrNull("The most that learning gives a pod, besides the nodes' own cap. Built in: none."),
  }),
  sizeLimits: list(
    'Sizes for emptyDirs that have none. The first match wins.',
    keys(
      {
        name: { description: "A glob of the volume's name. Built in: any.", ...NON_EMPTY },
        medium: {
          description: 'The medium of the emptyDirs that it applies to. Built in: both.',
          enum: ['Memory', 'Disk', ''],
        },
        size: size('The sizeLimit.'),
      },
      { required: ['size'] },
    ),
  ),
};

/** The JSON Schema of a policy file, which is published as policy.schema.json and is part of the chart's. */
export const POLICY_SCHEMA = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'ephemeral-guard policy',
  ...keys(PROPERTIES),
  definitions: DEFINITIONS,
};
