import { randomUUID } from 'node:crypto';

export const DISK = 'ephemeral-storage';

export const container = (name: string, rest = {}) => ({ name, image: `registry.example/${name}:1`, ...rest });
export const sidecar = (name: string, rest = {}) => container(name, { restartPolicy: 'Always', ...rest });

export const requests = (size: string, resource = DISK) => ({ resources: { requests: { [resource]: size } } });
export const limits = (size: string, resource = DISK) => ({ resources: { limits: { [resource]: size } } });
export const mounts = (...names: string[]) => ({
  volumeMounts: names.map((name) => ({ name, mountPath: `/${name}` })),
});

export const emptyDir = (name: string, sizeLimit?: string) => ({ name, emptyDir: { ...(sizeLimit && { sizeLimit }) } });
export const tmpfs = (name: string, sizeLimit?: string) => ({
  name,
  emptyDir: { medium: 'Memory', ...(sizeLimit && { sizeLimit }) },
});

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
