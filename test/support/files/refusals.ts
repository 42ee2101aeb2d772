import { container, cronJob, deployment, DISK, GOOD_SPEC, limitRange, mounts, pod } from '../objects.js';

interface RefusalCase {
  object: any;
  /** In the namespace before the object is created. */
  limits?: object[];
  /** The one input error, as "message; fix". Undefined for a valid object. */
  error?: string;
}

const withSpec = (rest: object) => pod('p', { ...GOOD_SPEC, ...rest });
const withApp = (rest: object, spec = {}) => pod('p', { containers: [container('app', rest)], ...spec });
const withResources = (resources: object, spec = {}) => withApp({ resources }, spec);
const withVolume = (rest: object) => withSpec({ volumes: [{ name: 'v', ...rest }] });
const withToleration = (toleration: object) => withSpec({ tolerations: [toleration] });
const web = deployment('web', GOOD_SPEC);
const disk = (size: unknown) => ({ [DISK]: size });
const runtimeClass = (rest: object) => ({
  apiVersion: 'node.k8s.io/v1',
  kind: 'RuntimeClass',
  metadata: { name: 'r' },
  handler: 'r',
  ...rest,
});

const refused = (object: object, error: string, ...limits: object[]): RefusalCase => ({ object, error, limits });
const valid = (object: object, ...limits: object[]): RefusalCase => ({ object, limits });
const unknown = (object: object, key: string, fix: string) => refused(object, `unknown field "${key}"; ${fix}`);
const under = (home: string) => `it belongs under ${home}; check its indentation`;

/** The unit test holds `check` to these, and the end-to-end test holds the API server to them. */
// prettier-ignore
export const REFUSAL_CASES: RefusalCase[] = [
  unknown(withVolume({ emptyDir: { sizelimit: '1Gi' } }), 'sizelimit', 'write sizeLimit'),
  unknown(withVolume({ emptyDir: { size: '1Gi' } }), 'size', 'write sizeLimit'),
  unknown(withVolume({ emptyDir: { Medium: 'Memory' } }), 'Medium', 'write medium'),
  unknown(withVolume({ emptydir: {} }), 'emptydir', 'write emptyDir'),
  unknown(withVolume({ configmap: { name: 'c' } }), 'configmap', 'write configMap'),
  unknown(withVolume({ emptyDir: null, sizeLimit: '1Gi' }), 'sizeLimit', under("the volume's emptyDir")),
  unknown(withResources({ limit: disk('1Gi') }), 'limit', 'write limits'),
  unknown(withResources({ request: disk('1Gi') }), 'request', 'write requests'),
  unknown(withResources({ limits: null, ...disk('1Gi') }), DISK, under('a list of resources, such as requests or limits')),
  unknown(withApp({ resource: {} }), 'resource', 'write resources'),
  unknown(withApp({ limits: disk('1Gi') }), 'limits', under("a container's resources")),
  unknown(withApp({ volumes: [] }), 'volumes', under("the pod's spec")),
  unknown(withApp({ volumemounts: [] }), 'volumemounts', 'write volumeMounts'),
  unknown(withSpec({ initcontainers: [] }), 'initcontainers', 'write initContainers'),
  unknown(pod('p', { container: GOOD_SPEC.containers }), 'container', 'write containers'),
  unknown(pod('p', GOOD_SPEC, { nameSpace: 'x' }), 'nameSpace', 'write namespace'),
  unknown({ ...web, spec: { ...web.spec, volumes: [] } }, 'volumes', under("the pod's spec")),
  unknown({ ...web, spec: { selector: web.spec.selector, templates: web.spec.template } }, 'templates', 'write template'),
  unknown(cronJob('c', { ...GOOD_SPEC, ttlSecondsAfterFinished: 1 }), 'ttlSecondsAfterFinished', under("the Job's spec")),
  refused({ ...web, spec: { replicas: 2 } }, 'the Deployment has no pod template; add one; if this is a patch, check the output of "kustomize build" instead'),
  refused({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'Shop' } }, '"Shop" is not a namespace name; write at most 63 lower-case letters, digits and inner dashes'),
  refused({ ...web, kind: 'Ｄｅｐｌｏｙｍｅｎｔ' }, '"Ｄｅｐｌｏｙｍｅｎｔ" is not a kind; write Deployment'),
  refused({ ...web, apiVersion: 'v1' }, 'this apiVersion has no Deployment; write apps/v1'),
  refused({ ...web, apiVersion: 'extensions/v1beta1' }, 'this apiVersion has no Deployment; write apps/v1'),
  refused({ ...web, kind: 'deployment' }, '"deployment" is not a kind; write Deployment'),
  refused({ ...web, apiVersion: undefined }, 'the object has no apiVersion; set it, as in "apiVersion: apps/v1"'),
  unknown({ ...web, apiVersion: undefined, apiversion: 'apps/v1' }, 'apiversion', 'write apiVersion'),

  refused(withResources({ limits: disk('1GB') }), '"1GB" is not a quantity; write 1G'),
  refused(withResources({ limits: { ephemeralStorage: '1Gi' } }), '"ephemeralStorage" is not a resource name; write ephemeral-storage'),
  refused(withResources({ requests: disk('2Gi'), limits: disk('1Gi') }), `the "${DISK}" request of 2Gi is above its limit of 1Gi; lower the request or raise the limit`),
  refused(withResources({ requests: { 'example.com/gpu': 1 } }), '"example.com/gpu" cannot be overcommitted, so its limit must equal its request; set both to one value'),
  refused(withResources({ requests: { memory: '2Gi' } }, { resources: { limits: { memory: '1Gi' } } }), 'the containers request 2Gi of "memory", above the pod-level 1Gi; raise it, or request less'),
  refused(withResources({ requests: { cpu: 1 }, limits: { cpu: 3 } }, { resources: { limits: { cpu: 2 } } }), `the "cpu" limit of container "app", 3, is above the pod-level 2; lower it, or raise the pod's`),
  refused(withSpec({ resources: { limits: { 'example.com/gpu': 1 } } }), '"example.com/gpu" cannot be set at pod level; set it on the containers'),
  refused(withVolume({ emptyDir: {}, hostPath: { path: '/x' } }), 'the volume has two sources, emptyDir and hostPath; keep one, or start a new entry with "- name:"'),
  unknown(withSpec({ nodeselector: { a: 'b' } }), 'nodeselector', 'write nodeSelector'),
  unknown(withSpec({ nodeAffinity: {} }), 'nodeAffinity', 'write it under affinity'),
  refused(withSpec({ nodeSelector: { ssd: true } }), 'this value must be text; put it in quotes'),
  refused(withApp(mounts('gone')), `the pod has no volume named "gone"; add it to the pod's volumes, or fix the name`),
  refused(withSpec({ initContainers: [container('app')] }), 'two containers are named "app"; rename one'),
  refused(withSpec({ volumes: [{ name: 'v' }, { name: 'v' }] }), 'two volumes are named "v"; rename one'),
  refused(withSpec({ volumes: [{ name: 'v' }, { emptyDir: {} }] }), 'the volume has no name; set name, or remove a stray "-"'),
  refused(withApp({ name: 123 }), '"name" must be text, but YAML reads this as a number; put the value in quotes'),
  // Kubernetes 1.34 drops the value, which leaves a plain init container.
  valid(withSpec({ initContainers: [container('s', { restartPolicy: 'always' })] })),
  refused(withSpec({ priority: 'high' }), '"priority" must be a whole number; write digits, unquoted'),
  refused(withToleration({ key: 'k', value: true }), '"value" must be text, but YAML reads this as the boolean true; put the value in quotes'),
  refused(withToleration({ operator: 'exists' }), '"exists" is not a valid operator; write Exists'),
  refused(withToleration({ key: 'k', effect: 'Never' }), '"Never" is not a valid effect; write NoSchedule, PreferNoSchedule or NoExecute'),
  refused(withToleration({ key: 'k', operator: 'Exists', value: 'v' }), 'a toleration with operator Exists takes no value; remove it'),
  refused(withToleration({ effect: 'NoSchedule' }), 'the toleration has no key; set one, or operator: Exists'),
  refused(withSpec({ tolerations: { operator: 'Exists' } }), 'tolerations must be a list; start each entry with "- "'),

  refused(withResources({ requests: disk('2Gi') }), `the "${DISK}" request of 2Gi is above the default limit of 1Gi from LimitRange "limits"; set a limit too, or request less`, { type: 'Container', default: disk('1Gi') }),
  refused(withResources({ limits: disk('2Gi') }), `container "app" has 2Gi as its ${DISK} limit, which LimitRange "limits" refuses; make it at most 1Gi`, { type: 'Container', max: disk('1Gi') }),
  refused(withResources({ requests: { cpu: '10m' } }), 'container "app" has 10m as its cpu request, which LimitRange "limits" refuses; make it at least 50m', { type: 'Container', min: { cpu: '50m' } }),
  refused(withResources({ requests: disk('1Gi'), limits: disk('3Gi') }), `container "app" has 3Gi as its ${DISK} limit, which LimitRange "limits" refuses; make it at most 2.5 times the request`, { type: 'Container', maxLimitRequestRatio: disk(2.5) }),
  refused(withSpec({}), `the pod has no ${DISK} limit, which LimitRange "limits" refuses; make it at most 1Gi`, { type: 'Pod', max: disk('1Gi') }),
  refused(withSpec({ containers: [container('a', { resources: { requests: { cpu: 1 } } }), container('b')], resources: { limits: { cpu: 8 } } }), "LimitRange defaults lift the containers' cpu requests to 3, above the pod's 1; set a pod-level request of at least 3", { type: 'Container', defaultRequest: { cpu: 2 } }),
  valid(withResources({ requests: disk('1Gi'), limits: disk('2Gi') }), { type: 'Container', min: disk('1Gi'), max: disk('2Gi'), maxLimitRequestRatio: disk(2) }),

  refused(limitRange({ type: 'container' }), '"container" is not a valid type; write Container'),
  refused(limitRange({ default: disk('1Gi') }), 'the limit has no type; set type: Container'),
  refused(limitRange({ type: 'Pod' }, { type: 'Pod' }), 'the LimitRange has this type twice; merge the two entries'),
  refused(limitRange({ type: 'Container', default: disk('1GB') }), '"1GB" is not a quantity; write 1G'),
  refused(limitRange({ type: 'Container', max: { disk: '1Gi' } }), '"disk" is not a resource name; write ephemeral-storage'),
  refused(limitRange({ type: 'Pod', default: disk('1Gi') }), 'a limit of type Pod takes no default; move it to one of type Container'),
  refused(limitRange({ type: 'Container', defaultRequest: disk('2Gi'), max: disk('1Gi') }), 'the defaultRequest of 2Gi is above the max of 1Gi; keep min <= defaultRequest <= default <= max'),
  unknown(limitRange({ type: 'Container', defaultRequests: disk('1Gi') }), 'defaultRequests', 'write defaultRequest'),
  unknown(limitRange({ type: 'Container', defaultLimit: disk('1Gi') }), 'defaultLimit', 'write default'),
  valid(limitRange({ type: 'PersistentVolumeClaim', max: { storage: '1Gi' } }, { type: 'example.com/Image', max: { storage: '1Gi' } })),
  refused(runtimeClass({ overhead: { podFixed: { memory: '1GB' } } }), '"1GB" is not a quantity; write 1G'),
  unknown(runtimeClass({ overhead: { podfixed: {} } }), 'podfixed', 'write podFixed'),
  valid(runtimeClass({ overhead: { podFixed: { memory: '1Gi' } }, scheduling: { tolerations: [{ operator: 'Exists' }] } })),

  valid(withVolume({ emptyDir: null, hostPath: { path: '/x' } })),
  valid(withResources({ limits: { 'example.com/gpu': 1 } })),
  valid(withApp({ resizePolicy: [{ resourceName: 'cpu', restartPolicy: 'NotRequired' }] })),
  valid({
    ...deployment('db', { containers: [container('app', mounts('data'))] }),
    kind: 'StatefulSet',
    spec: {
      ...deployment('db', { containers: [container('app', mounts('data'))] }).spec,
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } }],
    },
  }),
];
