import { dump } from 'js-yaml';
import { container, deployment, DISK, emptyDir, mounts, tmpfs } from '../test/support/objects.js';

export const yaml = (value: unknown) => dump(value, { noRefs: true });

/** A Deployment of ordinary size. Every other one has two errors and a warning, so positions are needed all through. */
export function workload(index: number) {
  const isFaulty = index % 2 === 0;
  const sized = (disk: string | undefined) => ({
    resources: {
      requests: { cpu: '100m', memory: '128Mi' },
      limits: { memory: '512Mi', ...(disk && { [DISK]: disk }) },
    },
  });
  const app = container('app', {
    ports: [{ name: 'http', containerPort: 8080 }],
    env: ['REGION', 'QUEUE', 'LOG_LEVEL'].map((name) => ({ name, value: `${name.toLowerCase()}-${index}` })),
    readinessProbe: { httpGet: { path: '/ready', port: 'http' }, periodSeconds: 5 },
    ...sized(`${500 + (index % 400)}Mi`),
    ...mounts('shm', 'work'),
  });
  const spec = {
    initContainers: [container('setup', sized('100Mi'))],
    containers: [app, container('proxy', sized(isFaulty ? undefined : '100Mi'))],
    volumes: [tmpfs('shm', isFaulty ? undefined : '64Mi'), emptyDir('work', '200Mi')],
  };
  return deployment(`web-${index}`, spec, { namespace: `team-${index % 100}`, labels: { tier: 'web' } });
}
