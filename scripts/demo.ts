// `npm run demo`: a real API server with the webhook, and what kubectl prints for the examples.
import { ControlPlane } from '../test/support/cluster/control-plane.js';
import { CONTROL_PLANE, howToGet, installMissing } from '../test/support/programs.js';
import { register, Webhook } from '../test/support/webhook/webhook.js';

const missing = installMissing(CONTROL_PLANE);
if (missing.length > 0) {
  console.error(howToGet(missing));
  process.exit(2);
}

console.error('Starting etcd, kube-apiserver and the webhook on loopback...');
const plane = await ControlPlane.start();
const webhook = await Webhook.start({ policy: { mode: 'disabled' }, kubeconfig: plane.kubeconfig });
await register(plane, webhook);
await plane.createNamespace('demo');

async function show(command: string) {
  const { stdout, stderr } = await plane.kubectl(command.split(' ').map((word) => word.replaceAll("'", '')));
  console.log(`$ kubectl ${command}\n${(stderr + stdout).trimEnd()}`);
}

const say = (text: string) => console.log(`\n# ${text}`);

say('A namespace opts in with a label.');
await show('label namespace demo ephemeral-guard/mode=enforce');
say('A pod that declares neither its disk nor its tmpfs is denied.');
await show('apply -n demo -f examples/workloads/undeclared.yaml');
say('Workloads are admitted, with a warning about their pods.');
await show('apply -n demo -f examples/workloads/init-dominates.yaml');
await show('apply -n demo -f examples/workloads/wrong-unit.yaml');
say('With defaults, the first pod is fixed instead.');
await show('label namespace demo ephemeral-guard/defaults=enabled');
await show('apply -n demo -f examples/workloads/undeclared.yaml');
await show("get -n demo pod/undeclared -o jsonpath='{.metadata.annotations.ephemeral-guard/defaulted}'");
say('A typo in the label is caught.');
await show('label namespace demo --overwrite ephemeral-guard/mode=off');

await webhook.stop();
await plane.stop();
