import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { loadPolicyFile, parsePolicy } from '../../../src/manifest/policy/file.js';
import { POLICY_SCHEMA as schema } from '../../../src/policy/schema.js';
import { UserError } from '../../../src/text/errors.js';
import { folderWith } from '../../support/files/check.js';

const EXEMPTION = 'exemptions:\n- reason: why\n  namespaces: [a]\n';
const OVERRIDE = 'overrides:\n- namespaces: [a]\n';

// prettier-ignore
test.each([
  ['lockmode: true', '1:1: lockmode: unknown key; did you mean "lockMode"?'],
  ['kubelet: {colour: 1}', '1:11: kubelet.colour: unknown key; write version, logBudget or imageFilesystem'],
  ['diskRequest: 1Gi', '1:1: diskRequest: unknown key here; it belongs under defaults'],
  ['defaults:\n  mode: warn', '2:3: defaults.mode: unknown key here; it belongs at the top level'],
  ['rules:\n  job-tll: error', '2:3: rules.job-tll: unknown rule; did you mean "job-ttl"?'],
  ['rules:\n  job-ttl: warn', '2:3: rules.job-ttl: "warn" is not allowed; did you mean "warning"?'],
  ['mode: off', '1:1: mode: "off" is not allowed; did you mean "disabled"?'],
  ['mode: strict', '1:1: mode: "strict" is not allowed; write enforce, warn, audit or disabled'],
  ['mode:', '1:1: mode: has no value; give it one, or remove it'],
  ['kubelet:\n  version: 1.30', '2:3: kubelet.version: YAML reads this as a number; write "1.30", in quotes'],
  ['usage: {window: 35}', '1:9: usage.window: "35" is not a time from 1m to 400d; write it as 35d'],
  ['usage: {headroom: 20}', '1:9: usage.headroom: "20" is not valid; write a percentage from 0% to 1000%, such as 20%'],
  ['kubelet: {version: 34}', '1:11: kubelet.version: "34" is not a Kubernetes version; write it as "1.34"'],
  ['helpUrl: no', '1:1: helpUrl: "no" is not valid; write an http or https address with no spaces'],
  [`${EXEMPTION}  expires: 20270630`, '4:3: exemptions[0].expires: "20270630" is not a date; write it as YYYY-MM-DD'],
  ['excludedNamespaces: [2024]', '1:22: excludedNamespaces[0]: YAML reads this as a number; write "2024", in quotes'],
  ['defaults: {diskRequest: 1GB}', '1:12: defaults.diskRequest: "1GB" is not a quantity; write 1G'],
  ['defaults: {memoryShare: 50}', '1:12: defaults.memoryShare: must be <= 1, not 50'],
  ['excludedNamespaces:\n# - kube-system', '1:1: excludedNamespaces: has no value; write [] for none, or remove it for kube-system'],
  ['excludedNamespaces: [kube-*]', `1:22: excludedNamespaces[0]: "kube-*" is not valid; write a namespace's exact name; only overrides and exemptions take globs`],
  [`${OVERRIDE}  mode: warn`, '3:3: overrides[0].mode: an override cannot set mode; label the namespace with ephemeral-guard/mode'],
  [`${OVERRIDE}  defaults: {enabled: true}`, '3:14: overrides[0].defaults.enabled: an override cannot set defaults.enabled; label the namespace with ephemeral-guard/defaults'],
  [`${OVERRIDE}  kubelet: {}`, '3:3: overrides[0].kubelet: an override cannot set kubelet; set it at the top level'],
  ['exemptions:\n- namespaces: [a]', '2:3: exemptions[0]: needs "reason"'],
  [`${EXEMPTION}  rules: []`, '4:3: exemptions[0].rules: the list is empty, so it would match nothing; add an entry'],
  [`${EXEMPTION}  images:\n  # - a`, '4:3: exemptions[0].images: has no value; give it one, or remove the key if the exemption is to hold without it'],
  [`${EXEMPTION}  rules: [logbudget]`, '4:11: exemptions[0].rules[0]: "logbudget" is not a rule; did you mean "log-budget"?'],
  [`${EXEMPTION}  expires: 2027-02-30`, '4:3: exemptions[0].expires: "2027-02-30" is not a date; write it as YYYY-MM-DD'],
  ['rules: {}\nmode: warn\nrules: {}', '3:1: duplicate key "rules"; merge it with the one on line 1'],
  ['mode: warn\n---\nmode: audit', '3:1: a policy file holds one document; merge this one into the first'],
  ['- mode: warn', '1:1: a policy must be a map of "key: value" lines'],
  ['rules:\n\tjob-ttl: error', '2:1: cannot be parsed: tab characters must not be used in indentation; indent with spaces'],
  ['"\\e[2J": 1', '1:1: ["\\u001b[2J"]: unknown key; write apiVersion, kind, mode, lockMode, workloads, excludedNamespaces, rules, maximum, minimum, helpUrl, defaults, platform, kubelet, usage, overrides, exemptions or customWorkloads'],
  ['workloads: no\nlockMode: 1', '1:1: workloads: "no" is not allowed; write warn or deny\np.yaml:2:1: lockMode: must be true or false, not "1"'],
])('%j is refused', (text, error) => {
  expect(() => parsePolicy(text, 'p.yaml')).toThrow(new UserError(`p.yaml:${error}`));
});

test.each([
  ['{}', {}],
  ['---\nrules:\n  # job-ttl: error\nexemptions:\nkubelet:\ndefaults:\n  sizeLimits:\n', { defaults: {} }],
  [
    `${OVERRIDE}  rules:\n  maximum: {podDiskLimit: }`,
    { overrides: [{ namespaces: ['a'], maximum: { podDiskLimit: null } }] },
  ],
  [`${EXEMPTION}  expires: 2027-06-30`, { exemptions: [{ reason: 'why', namespaces: ['a'], expires: '2027-06-30' }] }],
  ['\ufeff{"maximum": {"podDiskLimit": 9007199254740993}}', { maximum: { podDiskLimit: '9007199254740993' } }],
  [
    'rules: &r {job-ttl: error}\noverrides: [{namespaces: [a], rules: {<<: *r, job-ttl: warning}}]',
    { rules: { 'job-ttl': 'error' }, overrides: [{ namespaces: ['a'], rules: { 'job-ttl': 'warning' } }] },
  ],
])('%j is read', (text, document) => {
  expect(parsePolicy(text).document).toEqual(document);
});

test.each(['', '\ufeff# nothing yet\r\n---\r\n', 'null', 'policy:\n', 'kind: ConfigMap\ndata: {policy.yaml: ""}'])(
  'the empty policy %j is refused',
  async (text) => {
    const message = 'p.yaml: the policy is empty; write {} to use the built-in one';
    expect(() => parsePolicy(text, 'p.yaml')).toThrow(new UserError(message));
    await expect(loadPolicyFile(join(folderWith({ 'p.yaml': text }), 'p.yaml'))).rejects.toThrow(message);
  },
);

describe('a minimum above the maximum', () => {
  const LEAST = { minimum: { podDiskRequest: '2Gi' } };
  const MOST = { maximum: { podDiskRequest: '1Gi' } };
  const NO_LEAST = { minimum: { podDiskRequest: null } };
  const named = (pattern: string, settings: object) => ({ namespaces: [pattern], ...settings });
  const labelled = (matchLabels: object, settings: object) => ({ namespaceSelector: { matchLabels }, ...settings });
  const load = (policy: object) => () => parsePolicy(JSON.stringify(policy));

  // prettier-ignore
  test.each([
    [{ ...LEAST, overrides: [named('ci', MOST)] }, 'minimum.podDiskRequest', 'overrides[0].'],
    [{ ...MOST, overrides: [named('ci', LEAST)] }, 'overrides[0].minimum.podDiskRequest', ''],
    [{ ...MOST, minimum: { containerDiskRequest: '2Gi' }, overrides: [named('ci', {})] }, 'minimum.containerDiskRequest', ''],
    [{ overrides: [named('ci-a', MOST), named('ci-*', LEAST)] }, 'overrides[1].minimum.podDiskRequest', 'overrides[0].'],
    [{ overrides: [labelled({ a: '1' }, LEAST), labelled({ a: '1', b: '2' }, MOST)] }, 'overrides[0].minimum.podDiskRequest', 'overrides[1].'],
    [{ ...LEAST, overrides: [named('ci-a', NO_LEAST), named('ci-*', MOST)] }, 'minimum.podDiskRequest', 'overrides[1].'],
  ])('is one error in %j', (policy, minimum, layer) => {
    const error = `${minimum}: 2Gi is above the 1Gi of ${layer}maximum.podDiskRequest, so no pod could pass`;
    expect(load(policy)).toThrow(`: ${error}`);
    expect(load(policy)).not.toThrow('\n');
  });

  test.each([
    { overrides: [named('a', LEAST), named('b', MOST)] },
    { overrides: [labelled({ a: '1' }, LEAST), labelled({ a: '2' }, MOST)] },
    { ...LEAST, overrides: [named('ci', { ...MOST, ...NO_LEAST })] },
    { ...LEAST, overrides: [named('ci', { ...MOST, rules: { 'minimum-size': 'disabled' } })] },
    { ...LEAST, overrides: [named('ci-a', MOST), named('ci-*', NO_LEAST)] },
    { ...LEAST, overrides: [labelled({ a: '1' }, NO_LEAST), labelled({ a: '1', b: '2' }, MOST)] },
  ])('is no error where the two never deny together, as in %j', (policy) => {
    expect(load(policy)).not.toThrow();
  });
});

test('a file may be UTF-16, and a missing one is named', async () => {
  const folder = folderWith({ 'p.yaml': Buffer.from('\ufeffmode: audit\r\n', 'utf16le') });
  expect((await loadPolicyFile(join(folder, 'p.yaml'))).mode).toBe('audit');
  await expect(loadPolicyFile(join(folder, 'gone.yaml'))).rejects.toThrow(
    new UserError(`${join(folder, 'gone.yaml')}: cannot load the policy: there is no such file or folder`),
  );
});

test('the schema is itself valid, which the reader takes on trust', () => {
  expect(new Ajv().validateSchema(schema)).toBe(true);
});

test('all errors are reported in one pass', () => {
  const text = `mode: enforced
defaults: {diskRequest: 1GB}
usage: {window: 5 weeks, headroom: "0.2"}
helpUrl: wiki
exemptions:
  - {reason: r, expires: 2026-02-30, workloads: [web]}
  - {reason: r, namespaceSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}
overrides: [{namespaceSelector: {}, minimum: {podDiskRequest: 2Gi}, maximum: {podDiskRequest: 1Gi}}]
customWorkloads: [{group: a.b, kind: A, resource: as, templates: ["spec..x"]}]`;
  expect(() => parsePolicy(text, 'p')).toThrowErrorMatchingInlineSnapshot(`
    [Error: p:1:1: mode: "enforced" is not allowed; did you mean "enforce"?
    p:2:12: defaults.diskRequest: "1GB" is not a quantity; write 1G
    p:3:9: usage.window: "5 weeks" is not a time from 1m to 400d; write it as 35d
    p:3:26: usage.headroom: "0.2" is not valid; write a percentage from 0% to 1000%, such as 20%
    p:4:1: helpUrl: "wiki" is not valid; write an http or https address with no spaces
    p:6:6: exemptions[0]: needs "namespaces" or "namespaceSelector"
    p:6:17: exemptions[0].expires: "2026-02-30" is not a date; write it as YYYY-MM-DD
    p:6:50: exemptions[0].workloads[0]: "web" is not valid; write a kind and a name, such as Deployment/web or CronJob/*
    p:7:83: exemptions[1].namespaceSelector.matchExpressions[0].values: Exists and DoesNotExist take no values; remove them
    p:8:14: overrides[0].namespaceSelector: is empty, so it would match every namespace; add a label, or write namespaces: ["*"]
    p:8:47: overrides[0].minimum.podDiskRequest: 2Gi is above the 1Gi of overrides[0].maximum.podDiskRequest, so no pod could pass where both apply; change one of them
    p:9:67: customWorkloads[0].templates[0]: "spec..x" is not a template path; write keys joined by dots, with [*] for a list and .* for a map]
  `);
});

test.each([
  ['a values file', 'replicas: 3\npolicy:\n  workloads: deny\n', 'disabled'],
  ["a parent chart's values", 'ephemeral-guard:\n  policy: {workloads: deny, mode: audit}\n', 'audit'],
  ['the ConfigMap', 'apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: |\n    workloads: deny\n', 'warn'],
])('%s is read as the policy that it installs', (_, text, mode) => {
  expect(parsePolicy(text)).toMatchObject({ workloads: 'deny', mode });
  expect(() => parsePolicy(text.replace('deny', 'dney'), 'p')).toThrow(
    /^p.*:\d+:\d+: workloads: "dney" is not allowed/,
  );
});
