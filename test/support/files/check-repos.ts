import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { container, deployment } from '../objects.js';
import { cli, scratchFolder } from '../processes.js';
import { findProgram } from '../programs.js';
import { folderWith, type Content } from './check.js';

/** A PATH that has these programs and no others. */
export function pathWith(...names: string[]): string {
  const folder = scratchFolder();
  for (const name of names) symlinkSync(findProgram(name)!, join(folder, name));
  return folder;
}

/** A new folder with these files in it, which passes for a Git checkout. */
export function repositoryWith(files: Record<string, Content>): string {
  const folder = folderWith(files);
  mkdirSync(join(folder, '.git'), { recursive: true });
  return folder;
}

/** Its container is on line 15, and has no request. */
export const undeclared = (name: string, metadata = {}) =>
  dump(deployment(name, { containers: [container('app')] }, metadata));

/** A merge patch that gives the container of `undeclared` these resources. */
export const resourcesPatch = (name: string, resources: object) =>
  dump({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { template: { spec: { containers: [{ name: 'app', resources }] } } },
  });

/** A chart whose Deployment takes its resources from the values, on line 17 of the template. */
export const chart = (folder: string, name: string, metadata = {}): Record<string, string> => ({
  [`${folder}/Chart.yaml`]: dump({ apiVersion: 'v2', name, version: '1.0.0', ...metadata }),
  [`${folder}/values.yaml`]: 'resources: {}\n',
  [`${folder}/templates/deployment.yaml`]:
    undeclared('NAME').replaceAll('NAME', '{{ .Chart.Name }}') +
    '          resources: {{ toJson .Values.resources }}\n',
});

interface CheckOptions {
  programs?: string[];
  env?: NodeJS.ProcessEnv;
  input?: string;
}

export const checkIn = (
  cwd: string,
  args: string[],
  { programs = ['helm', 'kustomize'], env, input }: CheckOptions = {},
) => cli(['check', ...args], { cwd, input, env: { PATH: pathWith(...programs), ...env } });

const placeOf = ({ file, line }: any) => (line === null ? file : `${file}:${line}`);

/** The JSON report, with each finding as "FILE:LINE RULE" and each input error as "FILE:LINE MESSAGE; FIX". */
export async function reportIn(cwd: string, args: string[], options?: CheckOptions) {
  const { status, stdout, stderr } = await checkIn(cwd, [...args, '-o', 'json'], options);
  if (stdout === '') throw new Error(`check printed no report: ${stderr}`);
  const json = JSON.parse(stdout);
  return {
    status,
    json,
    findings: json.findings.map((finding: any) => `${placeOf(finding)} ${finding.rule}`) as string[],
    errors: json.inputErrors.map((error: any) => `${placeOf(error)} ${error.message}; ${error.fix}`) as string[],
  };
}
