import { randomUUID } from 'node:crypto';

export const DISK = 'ephemeral-storage';

export const container = (name: string, rest = {}) => ({ name, image: `registry.example/${name}:1`, ...rest });
export const sidecar = (name: string, rest = {}) => container(name, { restartPolicy: 'Always', ...rest });

export const requests = (size: string, resource = DISK) => ({ resources: { requests: { [resource]: size } } });
export const limits = (size: string, resource = DISK) => ({ resources: { limits: { [resource]: size } } });
export const sized = (request: string, limit: string) => ({
  resources: { requests: { [DISK]: request }, limits: { [DISK]: limit } },
});
export const mounts = (...names: string[]) => ({
  volumeMounts: names.map((name) => ({ name, mountPath: `/${name}` })),
});

export const emptyDir = (name: string, sizeLimit?: string) => ({ name, emptyDir: { ...(sizeLimit && { sizeLimit }) } });
export const tmpfs = (name: string, sizeLimit?: string) => ({
  name,
  emptyDir: { medium: 'Memory', ...(sizeLimit && { sizeLimit }) },
});

/** An app container that mounts the disk emptyDir `work`. */
export const workSpec = (resources = {}, sizeLimit?: string) => ({
  containers: [container('app', { resources, ...mounts('work') })],
  volumes: [{ name: 'work', emptyDir: { sizeLimit } }],
});

export const NO_REQUEST = { containers: [container('app')] };

/** Breaks no rule. */
export const GOOD_SPEC = { containers: [container('app', requests('100Mi'))] };
/** Has no request and an unsized Memory emptyDir. */
export const BAD_SPEC = { containers: [container('app', mounts('shm'))], volumes: [tmpfs('shm')] };

export const pod = (name: string, spec: object, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, ...metadata },
  spec,
});

/** A pod of the chart's reserve, which holds 5Gi. */
export const reservePod = (phase: string, spec: object) => ({
  ...pod(
    'reserve',
    {
      ...workSpec({ requests: { [DISK]: '5Gi' } }),
      priorityClassName: 'ephemeral-guard.ephemeral-guard-reserve',
      ...spec,
    },
    { namespace: 'ephemeral-guard', uid: 'reserve', labels: { 'app.kubernetes.io/component': 'reserve' } },
  ),
  status: { phase },
});

export const deployment = (name: string, spec: object, metadata = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, ...metadata },
  spec: { selector: { matchLabels: { app: name } }, template: { metadata: { labels: { app: name } }, spec } },
});

export const cronJob = (name: string, spec: object, metadata = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'CronJob',
  metadata: { name, ...metadata },
  spec: { schedule: '0 3 * * *', jobTemplate: { spec: { template: { spec: { restartPolicy: 'Never', ...spec } } } } },
});

export const limitRange = (...limits: object[]) => ({
  apiVersion: 'v1',
  kind: 'LimitRange',
  metadata: { name: 'limits' },
  spec: { limits },
});

export const definition = (group: string, kind: string, ...versions: string[]) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: versions.map((name, index) => ({
      name,
      served: true,
      storage: index === 0,
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    })),
  },
});

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});

/** An AdmissionReview for a CREATE of `object`, unless `request` says otherwise. */
export function review(object: any, request = {}) {
  const [version, group = ''] = object.apiVersion.split('/').reverse();
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: randomUUID(),
      kind: { group, version, kind: object.kind },
      namespace: 'team',
      operation: 'CREATE',
      userInfo: { username: 'developer', groups: [] },
      object,
      oldObject: null,
      ...request,
    },
  };
}
