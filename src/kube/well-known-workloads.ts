import type { WorkloadKind } from './workloads.js';

const RAY_TEMPLATES = ['headGroupSpec.template', 'workerGroupSpecs[*].template'];

function known(group: string, kind: string, ...templates: string[]): WorkloadKind {
  return { group, kind, resource: `${kind.toLowerCase()}s`, templates };
}

const ray = (kind: string, cluster: string, ...more: string[]): WorkloadKind =>
  known('ray.io', kind, ...RAY_TEMPLATES.map((path) => `${cluster}.${path}`), ...more);

const kubeflow = (kind: string, replicaSpecs: string): WorkloadKind =>
  known('kubeflow.org', kind, `spec.${replicaSpecs}.*.template`);

const leaderAndWorker = (spec: string): string[] =>
  ['leader', 'worker'].map((role) => `${spec}.leaderWorkerTemplate.${role}Template`);

const JOB_SET = 'spec.replicatedJobs[*].template.spec.template';

/** Custom kinds that need no entry in the policy. */
export const WELL_KNOWN_WORKLOADS: readonly WorkloadKind[] = [
  known('argoproj.io', 'Rollout', 'spec.template'),
  known('serving.knative.dev', 'Service', 'spec.template'),
  known('keda.sh', 'ScaledJob', 'spec.jobTargetRef.template'),
  known('jobset.x-k8s.io', 'JobSet', JOB_SET),
  known('leaderworkerset.x-k8s.io', 'LeaderWorkerSet', ...leaderAndWorker('spec')),
  known('disaggregatedset.x-k8s.io', 'DisaggregatedSet', ...leaderAndWorker('spec.roles[*].spec')),
  ray('RayCluster', 'spec'),
  ray('RayJob', 'spec.rayClusterSpec', 'spec.submitterPodTemplate'),
  ray('RayCronJob', 'spec.jobTemplate.rayClusterSpec', 'spec.jobTemplate.submitterPodTemplate'),
  ray('RayService', 'spec.rayClusterConfig'),
  kubeflow('TFJob', 'tfReplicaSpecs'),
  kubeflow('PyTorchJob', 'pytorchReplicaSpecs'),
  kubeflow('MPIJob', 'mpiReplicaSpecs'),
  kubeflow('XGBoostJob', 'xgbReplicaSpecs'),
  kubeflow('PaddleJob', 'paddleReplicaSpecs'),
  kubeflow('JAXJob', 'jaxReplicaSpecs'),
  kubeflow('MXJob', 'mxReplicaSpecs'),
  known('trainer.kubeflow.org', 'TrainingRuntime', `spec.template.${JOB_SET}`),
  known('trainer.kubeflow.org', 'ClusterTrainingRuntime', `spec.template.${JOB_SET}`),
  known('serving.kserve.io', 'ServingRuntime', 'spec', 'spec.workerSpec'),
  known('serving.kserve.io', 'ClusterServingRuntime', 'spec', 'spec.workerSpec'),
  known('serving.kserve.io', 'InferenceService', 'spec.predictor', 'spec.transformer', 'spec.explainer'),
  known('apps.openshift.io', 'DeploymentConfig', 'spec.template'),
];
