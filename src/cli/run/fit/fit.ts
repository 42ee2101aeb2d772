import { candidatesIn } from '../../../analysis/fit/candidate.js';
import { fitOf } from '../../../analysis/fit/fit.js';
import { fitJson, fitText, plannedNodeText } from '../../../report/fit.js';
import { styleFor } from '../../../report/style.js';
import { UserError } from '../../../text/errors.js';
import type { FitFlags } from '../../commands/fit.js';
import { EXIT } from '../../exit-status.js';
import { loadPolicy } from '../../flags/common.js';
import { reportGaps } from '../../read-cluster.js';
import { printInputErrors } from '../../read-manifests.js';
import { readFitInput } from './input.js';

export async function fit(paths: readonly string[], flags: FitFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const input = await readFitInput(paths, flags, policy);
  const { manifests, nodes, reservations, nodeErrors } = input;
  const pods = input.workloads.flatMap(({ object, evaluation, context }) => candidatesIn(object, evaluation, context));
  const errors = [...nodeErrors, ...manifests.errors];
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
  process.stdout.write(flags.output === 'json' ? fitJson(fits, nodes, input.gaps) : blocks.join('\n'));

  if (fits.some(({ copies }) => copies === 0)) process.exitCode = EXIT.findings;
  if (errors.length > 0) process.exitCode = EXIT.failed;
  reportGaps(input.gaps);
}
