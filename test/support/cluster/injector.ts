import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { writeCertificates } from '../../../scripts/local-certificates.js';
import { container, limits, mounts, tmpfs } from '../objects.js';
import { scratchFolder } from '../processes.js';

/** Like a service mesh, it adds a memory-limited sidecar and its Memory emptyDir. */
const MESH_PATCH = [
  {
    op: 'add',
    path: '/spec/containers/-',
    value: container('mesh', { ...limits('128Mi', 'memory'), ...mounts('mesh-certs') }),
  },
  { op: 'add', path: '/spec/volumes/-', value: tmpfs('mesh-certs') },
];

/** A second mutating webhook. */
export async function startInjector(patch: object[] = MESH_PATCH) {
  const { ca, cert, key } = await writeCertificates(scratchFolder());
  const server = createServer({ cert, key }, async (incoming, outgoing) => {
    const { request } = (await json(incoming)) as any;
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
    outgoing.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    /** Mutating webhooks run in the order of their configurations' names. Takes pods labelled `inject: NAME`. */
    configuration: (name: string) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name },
      webhooks: [
        {
          name: 'inject.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          objectSelector: { matchLabels: { inject: name } },
          rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
          clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle: btoa(ca) },
        },
      ],
    }),
    stop: () => server.close().closeAllConnections(),
  };
}
