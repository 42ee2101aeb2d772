import { describe, expect, it } from 'vitest';
import { Policy } from '../../../src/policy/policy.js';
import { evaluate, withDefaults } from '../../support/evaluate.js';
import { BAD_SPEC, container, GOOD_SPEC, mounts, pod, tmpfs } from '../../support/objects.js';

describe('modes', () => {
  it.each([
    ['disabled', false, undefined, 'disabled'],
    ['disabled', false, 'enforce', 'enforce'],
    ['enforce', false, 'disabled', 'disabled'],
    ['enforce', true, 'disabled', 'enforce'],
    ['warn', true, 'audit', 'warn'],
    ['warn', true, 'enforce', 'enforce'],
    ['disabled', false, 'off', 'warn'],
    ['audit', true, '', 'warn'],
    ['enforce', false, 'off', 'enforce'],
  ] as const)('policy %s, locked %s, label %s gives %s', (mode, lockMode, label, expected) => {
    expect(new Policy({ mode, lockMode }).modeFor({ mode: label, defaults: undefined })).toBe(expected);
  });
});

describe('overrides', () => {
  it('merge in order, replace lists, and can lift a maximum', () => {
    const policy = {
      maximum: { podDiskRequest: '10Mi' },
      defaults: { sizeLimits: [{ name: 'shm', size: '1Mi' }] },
      overrides: [
        { namespaces: ['ci-*'], defaults: { diskRequest: '1Gi', sizeLimits: [{ name: 'other', size: '2Mi' }] } },
        { namespaces: ['*-big'], maximum: { podDiskRequest: null }, defaults: { memoryFallback: '8Mi' } },
      ],
    };
    const added = (namespace) =>
      withDefaults(pod('p', BAD_SPEC), { policy, namespace }).patched.metadata.annotations['ephemeral-guard/defaulted'];
    expect(added('team')).toBe('volume/shm=1Mi, container/app=10Mi');
    expect(added('ci-small')).toBe('container/app=10Mi');
    expect(added('ci-big')).toBe('volume/shm=8Mi, container/app=1Gi');
  });
});

describe('exemptions', () => {
  const object = pod('p', {
    containers: [container('app', mounts('shm')), container('proxy')],
    volumes: [tmpfs('shm'), tmpfs('other')],
  });
  const policyWith = (exemption) => ({ exemptions: [{ reason: 'a reason', namespaces: ['te*'], ...exemption }] });
  const left = (exemption, now?) =>
    evaluate(object, { policy: policyWith(exemption), now }).findings.map(({ subject }) => subject);

  it.each([
    [{}, []],
    [{ namespaces: ['other'] }, ['app', 'proxy', 'shm', 'other']],
    [{ rules: ['ephemeral-storage-request'] }, ['shm', 'other']],
    [{ images: ['*/proxy:*'] }, ['app', 'shm', 'other']],
    [{ volumes: ['shm'] }, ['app', 'proxy', 'other']],
    [{ volumes: ['*'], images: ['*/app:*'] }, ['app', 'proxy', 'other']],
    [{ volumes: ['shm'], rules: ['log-budget'] }, ['app', 'proxy', 'shm', 'other']],
  ])('%j leaves %j', (exemption, expected) => expect(left(exemption)).toEqual(expected));

  it('last through their UTC date', () => {
    expect(left({ expires: '2027-06-30' }, '2027-06-30T23:59:59.999Z')).toEqual([]);
    expect(left({ expires: '2027-06-30' }, '2027-07-01T00:00:00Z')).toHaveLength(4);
  });

  it('skip defaults only when they say so, and only for what they match', () => {
    const paths = (exemption) => withDefaults(object, { policy: policyWith(exemption) }).patch.map(({ path }) => path);
    expect(paths({})).toEqual([
      '/spec/containers/0/resources',
      '/spec/containers/1/resources',
      '/metadata/annotations',
    ]);
    expect(paths({ skipDefaults: true })).toEqual([]);
    expect(paths({ skipDefaults: true, images: ['*/app:*'] })).toEqual([
      '/spec/containers/1/resources',
      '/metadata/annotations',
    ]);
    expect(paths({ skipDefaults: true, expires: '2020-01-01' })).toHaveLength(3);
  });
});

it('finds the pods of a custom kind by group and kind, through lists and maps', () => {
  const templates = ['spec.groups[*].template', 'spec.roles.*.template', 'spec.absent.template'];
  const policy = { customWorkloads: [{ group: 'example.com', kind: 'Fleet', resource: 'fleets', templates }] };
  const spec = {
    groups: [{ template: { spec: GOOD_SPEC } }, { template: { spec: BAD_SPEC } }],
    roles: { 'a.b': { template: { spec: BAD_SPEC } } },
  };
  const paths = (apiVersion) =>
    evaluate({ apiVersion, kind: 'Fleet', spec }, { policy }).findings.map(({ path }) => path);
  expect(paths('example.com/v2').filter((path) => path.endsWith('sizeLimit'))).toEqual([
    'spec.groups[1].template.spec.volumes[0].emptyDir.sizeLimit',
    'spec.roles["a.b"].template.spec.volumes[0].emptyDir.sizeLimit',
  ]);
  expect(paths('other.com/v2')).toEqual([]);
});

it.each([
  [{ defaults: { diskRequest: '1GB' } }, 'defaults.diskRequest: "1GB" is not a quantity; write 1G'],
  [
    { defaults: { diskRequest: '50m' } },
    'defaults.diskRequest: "50m" is less than 1Ki; write a size with a unit, such as 500Mi',
  ],
  [
    { maximum: { podDiskLimit: 'Gi' } },
    'maximum.podDiskLimit: "Gi" is less than 1Ki; write a size with a unit, such as 500Mi',
  ],
  [{ kubelet: { version: 'latest' } }, 'kubelet.version: "latest" is not a Kubernetes version; write it as "1.34"'],
  [
    { exemptions: [{ reason: 'r', namespaces: ['a'], expires: '2027-02-30' }] },
    'exemptions[0].expires: "2027-02-30" is not a date; write it as YYYY-MM-DD',
  ],
])('refuses %j', (document, message) => expect(() => new Policy(document)).toThrow(message));
