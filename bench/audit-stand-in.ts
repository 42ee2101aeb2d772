// Serves numbered copies of a real API server's objects: more of them than that server could take in a benchmark's time.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';

export interface Shape {
  deployments: number;
  /** With no Deployments, each pod is its own workload. */
  pods: number;
}

const NAMESPACES = 500;
const REVISIONS = 4;

const [port, file] = process.argv.slice(2) as [string, string];
const { shape, namespace, deployment, replicaSet, pod } = JSON.parse(readFileSync(file, 'utf8'));
const { deployments, pods }: Shape = shape;

function copy(object: any, name: string, team: number, owner?: [kind: string, name: string]) {
  const ownerReferences = owner && [
    { apiVersion: 'apps/v1', kind: owner[0], name: owner[1], uid: `uid-${owner[1]}`, controller: true },
  ];
  const place = object === namespace ? undefined : `team-${team % NAMESPACES}`;
  return { ...object, metadata: { ...object.metadata, name, uid: `uid-${name}`, namespace: place, ownerReferences } };
}

const LISTS: Record<string, [length: number, item: (index: number) => object]> = {
  namespaces: [NAMESPACES, (index) => copy(namespace, `team-${index}`, index)],
  deployments: [deployments, (index) => copy(deployment, `app-${index}`, index)],
  replicasets: [
    deployments * REVISIONS,
    (index) => {
      const [app, revision] = [Math.floor(index / REVISIONS), index % REVISIONS];
      const set = copy(replicaSet, `app-${app}-${revision}`, app, ['Deployment', `app-${app}`]);
      return { ...set, spec: { ...set.spec, replicas: revision === 0 ? pods / deployments : 0 } };
    },
  ],
  pods: [
    pods,
    (index) => {
      if (deployments === 0) return copy(pod, `pod-${index}`, index);
      const app = index % deployments;
      return copy(pod, `app-${app}-0-${index}`, app, ['ReplicaSet', `app-${app}-0`]);
    },
  ],
};

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url!, 'http://127.0.0.1');
  if (pathname.includes('validatingwebhook')) return void response.writeHead(404).end();
  const [length = 0, item] = LISTS[pathname.split('/').at(-1)!] ?? [];
  const from = Number(searchParams.get('continue'));
  const to = Math.min(length, from + Number(searchParams.get('limit')));
  const items = Array.from({ length: to - from }, (_, index) => item!(from + index));
  const list = { groups: [], metadata: { continue: to < length ? `${to}` : '' }, items };
  response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(list), { level: 1 }));
}).listen(Number(port), '127.0.0.1', () => console.log('listening'));
