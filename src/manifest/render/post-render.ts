import { dirname } from 'node:path';
import { identityOf } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { jsonOf, objectsMatching } from '../objects.js';
import { Source } from '../source.js';
import { templateOf } from './chart-trace.js';
import { requireKustomize } from './kustomize.js';
import type { Sandbox } from './sandbox.js';

function keyOf(object: JsonObject): string {
  const { kind, name } = identityOf(object);
  return `${kind} ${name}`;
}

/** Applies kustomizations, which must name no file, to Helm's output. Each object keeps the comment on its template. */
export async function postRender(output: string, steps: readonly JsonObject[], sandbox: Sandbox): Promise<string> {
  if (steps.length === 0) return output;
  const [program, command] = requireKustomize();
  let text = output;
  for (const step of steps) {
    sandbox.write('post-render/input.yaml', text);
    const file = sandbox.write('post-render/kustomization.yaml', jsonOf({ ...step, resources: ['input.yaml'] }));
    text = await sandbox.run(program, [command, dirname(file)]);
  }
  const objectsIn = (yaml: string): ReturnType<typeof objectsMatching> => objectsMatching(new Source('', yaml), /kind/);
  const templates = new Map(
    [...objectsIn(output)].map(({ document, object }) => [keyOf(object), templateOf(document)]),
  );
  const documents = [...objectsIn(text)].map(({ document, object }) => {
    const template = templates.get(keyOf(object));
    return `---\n${template === undefined ? '' : `# Source: ${template}\n`}${document.outline.text}\n`;
  });
  return documents.join('');
}
