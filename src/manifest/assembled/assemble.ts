import { formatPath, isObject, type FieldPath, type JsonObject } from '../../kube/json.js';
import { ASSEMBLED_PODS, kindKey, type GroupKind } from '../../kube/workloads.js';
import type { ObjectSource } from '../origin.js';
import { withParametersUnknown, workflowPods } from './argo-workflows.js';
import { partAt, PodParts, type PodPart } from './pod-parts.js';
import { sparkPods } from './spark.js';

function runnerPods(runnerSet: PodPart): PodParts[] {
  const specs = ['template', 'listenerTemplate'].map((key) => partAt(runnerSet, key, 'spec'));
  return specs.flatMap((spec) => {
    const pod = new PodParts(spec.path);
    pod.addSpec(spec);
    if (spec.path.includes('listenerTemplate')) {
      // This template only adds to a pod that always has this container.
      const words = `a container named listener under ${formatPath([...spec.path, 'containers'])}`;
      pod.addDefaults('containers', { value: {}, path: spec.path, isIndirect: true, words }, 'listener');
    }
    return isObject(spec.value) ? [pod] : [];
  });
}

/** For each kind: how its controller makes pods, and the keys that lead to the fields which it makes them of. */
const ASSEMBLERS: ReadonlyMap<string, readonly [(spec: PodPart) => PodParts[], ...FieldPath]> = new Map([
  ['argoproj.io/Workflow', [workflowPods, 'spec']],
  ['argoproj.io/WorkflowTemplate', [workflowPods, 'spec']],
  ['argoproj.io/ClusterWorkflowTemplate', [workflowPods, 'spec']],
  ['argoproj.io/CronWorkflow', [workflowPods, 'spec', 'workflowSpec']],
  ['sparkoperator.k8s.io/SparkApplication', [sparkPods, 'spec']],
  ['sparkoperator.k8s.io/ScheduledSparkApplication', [sparkPods, 'spec', 'template']],
  ['actions.github.com/AutoscalingRunnerSet', [runnerPods, 'spec']],
]);

export const isAssembled = (type: GroupKind): boolean => ASSEMBLERS.has(kindKey(type));

export interface AssembledObject {
  /** A copy that also holds the pod specs, where the pipeline finds them. */
  readonly object: JsonObject;
  /** Leads from a field of those specs to the field of the object that sets it. */
  readonly source: ObjectSource;
  /** Whether the controller's own parameters have become placeholders. */
  readonly hasParameters: boolean;
}

/** For a kind whose controller puts its pods together. Undefined for any other. */
export function assemble(object: JsonObject, type: GroupKind, written: ObjectSource): AssembledObject | undefined {
  const [podsOf, ...path] = ASSEMBLERS.get(kindKey(type)) ?? [];
  if (podsOf === undefined) return undefined;
  const pods = podsOf(partAt({ value: object, path: [] }, ...path));
  const hasParameters = podsOf === workflowPods;
  const templates = pods.map(({ spec }) => ({ spec: hasParameters ? withParametersUnknown(spec) : spec }));

  const find = ([key, index, , ...rest]: FieldPath): ReturnType<PodParts['find']> | undefined =>
    key === ASSEMBLED_PODS ? pods[Number(index)]?.find(rest) : undefined;
  const inObject = (field: FieldPath): FieldPath => {
    const found = find(field);
    if (found === undefined) return field;
    const isInText = found.part.isIndirect === true && found.part.words === undefined;
    return isInText ? found.part.path : [...found.part.path, ...found.rest];
  };
  const source: ObjectSource = {
    origin: written.origin,
    file: written.file,
    locate: (field) => written.locate(inObject(field)),
    definitionOf: (field) =>
      find(field)?.part.isIndirect === true ? undefined : written.definitionOf(inObject(field)),
    settingOf: (field) => {
      const { part } = find(field) ?? {};
      const within = part && (part.words ?? formatPath(part.path));
      return { ...written.settingOf?.(inObject(field)), field: inObject(field), within };
    },
  };
  return { object: { ...object, [ASSEMBLED_PODS]: templates }, source, hasParameters };
}
