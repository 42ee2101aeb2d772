import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { listOf, readContent } from '../../support/files/check.js';
import { container, DISK, emptyDir, limitRange, limits, mounts, pod, requests, tmpfs } from '../../support/objects.js';

async function check(...objects: object[]) {
  const { workloads, errors, manifests } = await readContent(dump(listOf(...objects)), { allowsPlaceholders: true });
  const findings = workloads.flatMap(({ evaluation }) => evaluation.findings);
  return { rules: findings.map(({ rule }) => rule), findings, errors, unknown: [...manifests.placeholders] };
}

const withApp = (rest: object, more = {}, metadata = {}) =>
  pod('p', { containers: [container('app', rest)], ...more }, metadata);

test.each(['${DISK:=400m}', '${DISK:-400m}', '${DISK=400m}', '${DISK:="400m"}', '${SIZE:=400}m'])(
  '%s takes its default',
  async (size) => {
    expect(await check(withApp(limits(size)))).toMatchObject({ rules: ['implausible-size'], errors: [], unknown: [] });
  },
);

test('a default is validated, and keeps its type', async () => {
  expect((await check(withApp(limits('${DISK:=1GB}')))).errors).toEqual(['"1GB" is not a quantity; write 1G']);
  expect(await check(withApp(requests('1Gi'), { priority: '${PRIORITY:=5}' }))).toMatchObject({
    errors: [],
    unknown: [],
  });
});

test.each(['${DISK}', '${DISK}Gi', '$DISK', '$(DISK)'])('%s is an unknown value', async (size) => {
  const resources = { requests: { [DISK]: size }, limits: { [DISK]: '1Gi' } };
  expect(await check(withApp({ resources }))).toMatchObject({ rules: [], errors: [], unknown: [size] });
});

test('only the rules that need the value are skipped', async () => {
  const sized = (disk: string) =>
    withApp({ ...limits(disk), ...mounts('work', 'shm') }, { volumes: [emptyDir('work', '5Gi'), tmpfs('shm')] });
  expect((await check(sized('1Gi'))).rules).toEqual(['memory-emptydir-size-limit', 'emptydir-exceeds-limit']);
  expect((await check(sized('${DISK}'))).rules).toEqual(['memory-emptydir-size-limit']);
});

test('no stand-in shows in a fix', async () => {
  const resources = { limits: { memory: '${MEMORY}', [DISK]: '1Gi' } };
  const { findings } = await check(withApp({ resources, ...mounts('shm') }, { volumes: [tmpfs('shm')] }));
  expect(findings).toMatchObject([{ rule: 'memory-emptydir-size-limit', fix: expect.not.stringMatching(/\d[MG]i/) }]);
});

test.each([
  ['a medium', withApp(requests('1Gi'), { volumes: [{ name: 'a', emptyDir: { medium: '${X}' } }] })],
  ['all resources', withApp({ resources: '${X}' })],
  ['a priority', withApp(requests('1Gi'), { priority: '${X}' })],
  ['a mount', withApp({ ...requests('1Gi'), ...mounts('${X}') })],
])('%s may be unknown', async (_, object) => {
  expect(await check(object)).toMatchObject({ rules: [], errors: [], unknown: ['${X}'] });
});

test('a placeholder namespace is no error, and has its LimitRange', async () => {
  const metadata = { namespace: '${NS}' };
  const range = {
    ...limitRange({ type: 'Container', default: { [DISK]: '${DISK}' } }),
    metadata: { name: 'a', ...metadata },
  };
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: '${NS}' } };
  expect(await check(namespace, withApp({}, {}, metadata))).toMatchObject({
    rules: ['ephemeral-storage-request'],
    errors: [],
  });
  expect(await check(range, withApp({}, {}, metadata))).toMatchObject({ rules: [], errors: [], unknown: ['${DISK}'] });
});

test('a mistake beside an unknown value is still an error', async () => {
  const resources = { limits: { memory: '1GB', [DISK]: '${DISK}' } };
  expect((await check(withApp({ resources }))).errors).toEqual(['"1GB" is not a quantity; write 1G']);
});

test('what Flux leaves alone is no placeholder', async () => {
  const annotations = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };
  for (const object of [withApp(limits('${DISK:=1Gi}'), {}, { annotations }), withApp(limits('$${DISK}'))]) {
    expect((await check(object)).errors).toEqual([expect.stringContaining('is not a quantity')]);
  }
});
