import { candidatesIn, type Candidate } from '../../../analysis/fit/candidate.js';
import { fitOf } from '../../../analysis/fit/fit.js';
import type { InputError } from '../../../manifest/source.js';
import type { Policy } from '../../../policy/policy.js';
import { fitJson, fitText, plannedNodeText } from '../../../report/fit.js';
import { styleFor } from '../../../report/style.js';
import { UserError } from '../../../text/errors.js';
import type { FitFlags } from '../../commands/fit.js';
import { EXIT } from '../../exit-status.js';
import { loadPolicy } from '../../flags/common.js';
import { printInputErrors } from '../../read-manifests.js';
import { reportGaps } from '../../read-cluster.js';
import { readScene, type Scene } from './input.js';

/** The valid pods, and what is wrong with the scheduling fields of the others. */
function candidatesOf({ workloads }: Scene, policy: Policy): { pods: Candidate[]; errors: InputError[] } {
  const now = Date.now();
  const [pods, errors]: [Candidate[], InputError[]] = [[], []];
  for (const workload of workloads) {
    const { object, namespace, creation } = workload;
    for (const pod of candidatesIn(object, { policy, namespace, creation, now })) {
      if (pod.problems.length === 0) pods.push(pod);
      for (const { field, message, fix } of pod.problems) errors.push({ ...workload.locate(field), message, fix });
    }
  }
  return { pods, errors };
}

export async function fit(paths: readonly string[], flags: FitFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const scene = await readScene(paths, flags, policy);
  const { manifests, nodes, reservations, nodeErrors } = scene;
  const { pods, errors: podErrors } = candidatesOf(scene, policy);
  const errors = [...nodeErrors, ...manifests.errors, ...podErrors];
  printInputErrors({ errors, unchecked: manifests.unchecked });
  if (pods.length === 0 && errors.length === 0) throw new UserError('the input holds no pod and no pod template');

  // With a fault in the nodes, every answer could be wrong.
  const fits = nodeErrors.length > 0 ? [] : pods.map((pod) => fitOf(pod, nodes, reservations));
  const planned = flags.aks === undefined ? undefined : nodes[0];
  const style = styleFor(process.stdout, process.env);
  const blocks = [
    ...(planned === undefined ? [] : [plannedNodeText(planned, style)]),
    ...fits.map((one) => fitText(one, style)),
  ];
  process.stdout.write(flags.output === 'json' ? fitJson(fits, nodes, scene.gaps) : blocks.join('\n'));

  if (fits.some(({ copies }) => copies === 0)) process.exitCode = EXIT.findings;
  if (errors.length > 0) process.exitCode = EXIT.failed;
  reportGaps(scene.gaps);
}
