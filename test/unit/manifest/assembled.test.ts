import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { reportIn } from '../../support/files/check-repos.js';
import { folderWith } from '../../support/files/check.js';
import { runFix } from '../../support/files/fix.js';
import { container, DISK, mounts, requests, tmpfs } from '../../support/objects.js';

const REQUEST = `resources.requests.${DISK}`;
const folderOf = (apiVersion: string, kind: string, spec: object) =>
  folderWith({ 'in.yaml': dump({ apiVersion, kind, metadata: { name: 'x' }, spec }, { noRefs: true }) });

async function check(folder: string) {
  const { json, errors } = await reportIn(folder, ['.'], { programs: [] });
  const paths = json.findings.map(({ subject, path }: any) => `${subject} ${path}`).sort();
  return { ...json, errors, paths };
}

describe('Argo Workflows', () => {
  const workflow = (spec: object, kind = 'Workflow') => folderOf('argoproj.io/v1alpha1', kind, spec);
  const step = { name: 'step', container: { image: 'a' } };
  const patch = (size: string) => dump({ containers: [{ name: 'main', ...requests(size) }] });

  test.each([
    ['WorkflowTemplate', { templates: [step] }, 'spec'],
    ['ClusterWorkflowTemplate', { templates: [step] }, 'spec'],
    ['CronWorkflow', { workflowSpec: { templates: [step] } }, 'spec.workflowSpec'],
  ])('a %s is checked', async (kind, spec, root) => {
    expect((await check(workflow(spec, kind))).findings).toMatchObject([
      { fix: `set ${REQUEST} to 50Mi or more, in ${root}.templates[0].container (template "step")` },
    ]);
  });

  test('every kind of container is found, and fix writes where Argo reads', async () => {
    const folder = workflow({
      templates: [
        { name: 'a', script: { image: 'a' }, sidecars: [container('db')], initContainers: [container('get')] },
        { name: 'b', containerSet: { containers: [container('one')] } },
        { name: 'c', steps: [[{ name: 's', inline: { container: { image: 'a' } } }]] },
        { name: 'd', dag: { tasks: [{ name: 't', inline: { script: { image: 'a' } } }] } },
        { name: 'e', suspend: {} },
      ],
    });
    expect((await check(folder)).paths).toEqual([
      `db spec.templates[0].sidecars[0].${REQUEST}`,
      `get spec.templates[0].initContainers[0].${REQUEST}`,
      `main spec.templates[0].script.${REQUEST}`,
      `main spec.templates[2].steps[0][0].inline.container.${REQUEST}`,
      `main spec.templates[3].dag.tasks[0].inline.script.${REQUEST}`,
      `one spec.templates[1].containerSet.containers[0].${REQUEST}`,
    ]);
    expect(await runFix(folder, '.')).toMatchObject({ status: 0, changes: { length: 6 } });
    expect((await check(folder)).paths).toEqual([]);
    const saved: any = load(readFileSync(join(folder, 'in.yaml'), 'utf8'));
    expect(saved.spec.templates[0].script).toEqual({ image: 'a', ...requests('50Mi') });
  });

  test.each([
    ['templateDefaults', { templateDefaults: { container: requests('1Gi') }, templates: [step] }],
    ["the workflow's podSpecPatch", { podSpecPatch: patch('1Gi'), templates: [step] }],
    ['a parameter in a podSpecPatch', { templates: [{ ...step, podSpecPatch: patch('{{inputs.parameters.disk}}') }] }],
    ['a podSpecPatch that is a parameter', { templates: [{ ...step, podSpecPatch: '{{workflow.parameters.p}}' }] }],
  ])('a request may come from %s', async (_, spec) => {
    const folder = workflow(spec);
    expect(await check(folder)).toMatchObject({ errors: [], paths: [], summary: { objects: 1 } });
    expect((await runFix(folder, '.')).changes).toEqual([]);
  });

  test("a workflow's volume counts only for the pods that mount it", async () => {
    const templates = [{ name: 'a', container: { ...requests('1Gi'), ...mounts('shm') } }];
    const { paths } = await check(workflow({ volumes: [tmpfs('unused'), tmpfs('shm')], templates }));
    expect(paths).toEqual(['shm spec.volumes[1].emptyDir.sizeLimit']);
  });

  test('one that only refers to a template is listed as not checked', async () => {
    expect((await check(workflow({ workflowTemplateRef: { name: 'a' } }))).notChecked).toHaveLength(1);
  });
});

describe('Spark', () => {
  const GROUP = 'sparkoperator.k8s.io/v1beta2';
  const template = (...containers: object[]) => ({ template: { spec: { containers } } });

  test('the fix names the pod template, and following it passes', async () => {
    const folder = folderOf(GROUP, 'ScheduledSparkApplication', { template: { driver: {}, executor: {} } });
    expect((await check(folder)).findings.map(({ fix }: any) => fix.split(', in ')[1])).toEqual([
      'a container named spark-kubernetes-driver under spec.template.driver.template.spec.containers',
      'a container named spark-kubernetes-executor under spec.template.executor.template.spec.containers',
    ]);
    expect(await runFix(folder, '.')).toMatchObject({ status: 1, changes: [] });
    const role = (name: string) => template({ name: `spark-kubernetes-${name}`, ...requests('1Gi') });
    const fixed = folderOf(GROUP, 'SparkApplication', { driver: role('driver'), executor: role('executor') });
    expect((await check(fixed)).paths).toEqual([]);
  });

  test("a tmpfs is held against Spark's memory and overhead, and sidecars count", async () => {
    const own = template({ name: 'any', ...requests('1Gi') });
    const { findings, paths } = await check(
      folderOf(GROUP, 'SparkApplication', {
        type: 'Scala',
        volumes: [tmpfs('spark-local-dir-1', '2Gi')],
        driver: { ...own, sidecars: [container('log')] },
        executor: { ...own, memory: '1g', ...mounts('spark-local-dir-1') },
      }),
    );
    expect(paths).toEqual([
      `log spec.driver.sidecars[0].${REQUEST}`,
      'spark-local-dir-1 spec.volumes[0].emptyDir.sizeLimit',
    ]);
    expect(findings.map(({ message }: any) => message).join()).toContain('1408Mi');
  });
});

test("an AutoscalingRunnerSet's runners and listener are checked", async () => {
  const folder = folderOf('actions.github.com/v1alpha1', 'AutoscalingRunnerSet', {
    template: { spec: { containers: [container('runner')] } },
    listenerTemplate: { spec: { containers: [{ name: 'listener' }] } },
  });
  expect((await check(folder)).paths).toEqual([
    `listener spec.listenerTemplate.spec.containers[0].${REQUEST}`,
    `runner spec.template.spec.containers[0].${REQUEST}`,
  ]);
  expect(await runFix(folder, '.')).toMatchObject({ status: 0, changes: { length: 2 } });
});
