import { expect, test } from 'vitest';
import { readContent } from '../../support/files/check.js';
import { container } from '../../support/objects.js';

const template = { spec: { containers: [container('app')] } };
const ray = { headGroupSpec: { template }, workerGroupSpecs: [{ template }, { template }] };

test.each([
  ['argoproj.io/v1alpha1', 'Rollout', { template }, 1],
  ['serving.knative.dev/v1', 'Service', { template }, 1],
  ['keda.sh/v1alpha1', 'ScaledJob', { jobTargetRef: { template } }, 1],
  ['jobset.x-k8s.io/v1alpha2', 'JobSet', { replicatedJobs: [{ template: { spec: { template } } }] }, 1],
  ['leaderworkerset.x-k8s.io/v1', 'LeaderWorkerSet', { leaderWorkerTemplate: { workerTemplate: template } }, 1],
  ['ray.io/v1', 'RayCluster', ray, 3],
  ['ray.io/v1', 'RayJob', { rayClusterSpec: ray }, 3],
  ['ray.io/v1', 'RayService', { rayClusterConfig: ray }, 3],
  ['kubeflow.org/v1', 'PyTorchJob', { pytorchReplicaSpecs: { Master: { template }, Worker: { template } } }, 2],
  ['kubeflow.org/v1', 'TFJob', { tfReplicaSpecs: { Worker: { template } } }, 1],
  ['ray.io/v1', 'RayCronJob', { jobTemplate: { rayClusterSpec: ray, submitterPodTemplate: template } }, 4],
  [
    'disaggregatedset.x-k8s.io/v1',
    'DisaggregatedSet',
    { roles: [{ spec: { leaderWorkerTemplate: { workerTemplate: template } } }] },
    1,
  ],
  [
    'trainer.kubeflow.org/v1alpha1',
    'TrainingRuntime',
    { template: { spec: { replicatedJobs: [{ template: { spec: { template } } }] } } },
    1,
  ],
  ['serving.kserve.io/v1alpha1', 'ServingRuntime', { ...template.spec, workerSpec: template.spec }, 2],
  ['serving.kserve.io/v1beta1', 'InferenceService', { predictor: template.spec, transformer: template.spec }, 2],
  ['apps.openshift.io/v1', 'DeploymentConfig', { template }, 1],
])('%s %s is checked with no configuration', async (apiVersion, kind, spec, pods) => {
  const { workloads, errors } = await readContent({ apiVersion, kind, metadata: { name: 'x' }, spec });
  const { evaluation, locate } = workloads[0]!;
  expect(errors).toEqual([]);
  expect(evaluation.findings.map(({ rule, field }) => [rule, locate(field).position!.excerpt!.marked])).toEqual(
    Array(pods).fill(['ephemeral-storage-request', '"name":"app"']),
  );
});
