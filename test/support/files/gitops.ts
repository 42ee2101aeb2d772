import { dump } from 'js-yaml';
import { chart } from './check-repos.js';

export const documents = (...objects: object[]) =>
  objects.map((object) => dump(object, { noRefs: true })).join('---\n');

const objectOf =
  (apiVersion: string, kind: string) =>
  (name: string, spec: object, namespace: string | null = 'shop') => ({
    apiVersion,
    kind,
    metadata: { name, ...(namespace && { namespace }) },
    spec,
  });

export const helmRelease = objectOf('helm.toolkit.fluxcd.io/v2', 'HelmRelease');
export const application = objectOf('argoproj.io/v1alpha1', 'Application');
export const fluxSource = (kind: string, name: string, spec: object) =>
  objectOf('source.toolkit.fluxcd.io/v1', kind)(name, spec);

const OWN = { kind: 'GitRepository', name: 'flux-system' };

export const fluxKustomization = (name: string, path: string, spec = {}) =>
  objectOf('kustomize.toolkit.fluxcd.io/v1', 'Kustomization')(name, { path, sourceRef: OWN, ...spec }, 'flux-system');

/** The part of a HelmRelease's spec that names a chart. */
export const fluxChart = (name: string, more = {}) => ({ chart: { spec: { chart: name, sourceRef: OWN, ...more } } });

/** A chart that shows what it was given: its Deployment is called RELEASE-A-B-C, after those values. */
export const echoChart = (folder: string): Record<string, string> => {
  const files = chart(folder, 'echo');
  const template = `${folder}/templates/deployment.yaml`;
  const name = '{{ .Release.Name }}-{{ .Values.a }}-{{ .Values.b }}-{{ .Values.c }}';
  return {
    ...files,
    [`${folder}/values.yaml`]: 'a: x\nb: x\nc: x\nresources: {}\n',
    [template]: files[template]!.replace(
      'name: {{ .Chart.Name }}',
      `name: ${name}\n  namespace: {{ .Release.Namespace }}`,
    ),
  };
};

/** The workloads that have a finding, as NAMESPACE/NAME. */
export const namesIn = ({ json }: { json: any }): string[] =>
  json.findings.map(({ namespace, name }: any) => `${namespace}/${name}`).sort();
