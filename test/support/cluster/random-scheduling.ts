import fc from 'fast-check';
import { DISK } from '../objects.js';

const pick = fc.constantFrom;
/** Absent in all but one of `odds` cases. */
const rarely = <T>(odds: number, value: fc.Arbitrary<T>) =>
  fc.oneof({ weight: odds - 1, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: value });

const GPU = 'example.com/gpu';
const effect = pick('NoSchedule', 'PreferNoSchedule', 'NoExecute');
const labelValues = { zone: pick('a', 'b', 'c'), generation: pick('1', '02', '3', 'new') };

export const RUNTIME_CLASS = {
  metadata: { name: 'sandbox' },
  handler: 'sandbox',
  overhead: { podFixed: { cpu: '250m', memory: '300Mi', [DISK]: '1Gi' } },
  scheduling: { nodeSelector: { sandbox: 'yes' }, tolerations: [{ key: 'team', operator: 'Exists' }] },
};

const taint = fc.oneof(
  { weight: 4, arbitrary: fc.record({ key: pick('team', 'spot'), value: pick('', 'x', 'y'), effect }) },
  fc.record({ key: pick('node.kubernetes.io/unreachable'), effect: pick('NoExecute') }),
);

export const randomNode = fc.record({
  labels: fc.record({ ...labelValues, sandbox: pick('yes') }, { requiredKeys: [] }),
  spec: fc.record({
    unschedulable: rarely(7, pick(true)),
    taints: fc
      .uniqueArray(taint, { maxLength: 2, selector: ({ key, effect }) => key + effect })
      .chain((taints) => pick(taints, [])),
  }),
  allocatable: fc.record({
    cpu: pick('1900m', '4', '7500m'),
    memory: pick('2Gi', '5930284Ki', '16G'),
    [DISK]: pick('400Mi', '3Gi', '10Gi', '21474836479', '100G'),
    pods: pick('3', '6', '9'),
    'hugepages-2Mi': rarely(2, pick('0', '64Mi', '200Mi')),
    [GPU]: rarely(2, pick('1', '4')),
  }),
});

const amounts = fc.record({
  cpu: rarely(2, pick('0', '100m', '333m', '0.5')),
  memory: rarely(2, pick('0', '128Mi', '500M', '1288490188800m')),
  [DISK]: rarely(2, pick('0', '100Mi', '1Gi', '2500M', '5Gi')),
});

const resources = fc
  .tuple(
    pick('requests', 'limits'),
    amounts,
    rarely(10, pick({ [GPU]: '1' }, { 'hugepages-2Mi': '32Mi', cpu: '500m' })),
  )
  .map(([side, usual, special]) => ({ [side]: usual, limits: { ...(side === 'limits' && usual), ...special } }));

const toleration = fc.oneof(
  fc.record({ key: pick('team', 'spot'), value: pick('', 'x', 'y'), effect }, { requiredKeys: ['key'] }),
  fc.record(
    { operator: pick('Exists'), key: pick('team', 'spot', 'node.kubernetes.io/unschedulable'), effect },
    { requiredKeys: ['operator'] },
  ),
  fc.record({ key: pick('node.kubernetes.io/unreachable'), value: pick('never') }),
);

const key = pick('zone', 'generation');
const expression = fc.oneof(
  fc.record({ key, operator: pick('In', 'NotIn'), values: fc.subarray(['a', 'b', '3', 'new'], { minLength: 1 }) }),
  fc.record({ key, operator: pick('Exists', 'DoesNotExist') }),
  fc.record({ key: pick('generation'), operator: pick('Gt', 'Lt'), values: pick(['1'], ['2'], ['003']) }),
);
const byName = fc.record({ key: pick('metadata.name'), operator: pick('In', 'NotIn'), values: pick(['n0'], ['n1']) });
const term = fc.record({
  matchExpressions: fc.array(expression, { maxLength: 2 }),
  matchFields: rarely(4, fc.tuple(byName)),
});
const affinity = fc.array(term, { minLength: 1, maxLength: 3 }).map((nodeSelectorTerms) => ({
  nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
}));

const named = (prefix: string) => (list: object[]) =>
  list.map((container, index) => ({ name: `${prefix}${index}`, image: 'registry.example/app:1', ...container }));

export const randomContainers = fc.array(fc.record({ resources }), { minLength: 1, maxLength: 2 }).map(named('app'));

/** A valid pod spec that uses everything which `fit` says the scheduler decides by. */
export const randomSpec = fc.record({
  containers: randomContainers,
  initContainers: rarely(
    2,
    fc.array(fc.record({ resources, restartPolicy: rarely(2, pick('Always')) }), { maxLength: 2 }).map(named('init')),
  ),
  // Above what four containers can ask for, or the pod would be invalid.
  resources: rarely(
    6,
    pick({ requests: { cpu: '2' } }, { limits: { memory: '5Gi' } }, { requests: { memory: '5Gi' } }),
  ),
  volumes: rarely(3, pick([{ name: 'work', emptyDir: { sizeLimit: '1500Mi' } }])),
  runtimeClassName: rarely(5, pick(RUNTIME_CLASS.metadata.name)),
  tolerations: fc.array(toleration, { maxLength: 3 }),
  nodeSelector: rarely(5, fc.record(labelValues, { requiredKeys: [] })),
  affinity: rarely(3, affinity),
});
