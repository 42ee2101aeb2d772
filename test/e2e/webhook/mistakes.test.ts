import { execFileSync } from 'node:child_process';
import { closeSync, constants, createReadStream, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { BAD_SPEC, pod, review } from '../../support/objects.js';
import { eventually, scratchFolder } from '../../support/processes.js';
import { Webhook } from '../../support/webhook/webhook.js';

async function start(options: Parameters<typeof Webhook.start>[0]) {
  const webhook = await Webhook.start({ policy: { mode: 'enforce' }, ...options });
  onTestFinished(() => webhook.stop());
  return webhook;
}

const isDenied = async (webhook: Webhook, name = 'p') =>
  !(await webhook.post('validate', review(pod(name, BAD_SPEC)))).body.response.allowed;

describe('a policy file', () => {
  it('that is emptied in any way leaves the last good policy in use, until it says {}', async () => {
    const webhook = await start({});
    const failures = () => webhook.metric('ephemeral_guard_policy_reloads_total{result="failure"}');
    for (const [index, text] of ['', '\ufeff# mode: enforce\r\n---\r\n', 'null\n', '\0\0\0\0'].entries()) {
      webhook.writePolicy(text);
      await eventually(async () => (await failures()) === index + 1);
      expect(await isDenied(webhook)).toBe(true);
    }
    expect(webhook.logs.find(({ level }) => level === 'error').reason).toContain('the policy is empty; write {}');
    await webhook.changePolicy('{}');
    expect(await isDenied(webhook)).toBe(false);
  });

  it('that is empty at start-up is an error', async () => {
    await expect(start({ policy: '' })).rejects.toThrow(/error: .*policy.yaml: the policy is empty; write \{\}/);
  });
});

describe('stderr', () => {
  const dropped = (webhook: Webhook) => webhook.metric('ephemeral_guard_log_lines_dropped_total');
  const writingTo = (path: string) => ({
    launcher: ['sh', '-c', `exec "$@" 2>${path}`, 'sh', process.execPath],
    flags: ['--log-level=debug', '--shutdown-delay=0'],
  });

  /** Logs to a pipe that is open but not read, until lines are dropped. */
  async function startBlocked() {
    const pipe = join(scratchFolder(), 'pipe');
    execFileSync('mkfifo', [pipe]);
    const reader = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
    onTestFinished(() => closeSync(reader));
    const webhook = await start(writingTo(pipe));
    // Each of these characters is logged as seven bytes.
    const longName = '\u0001'.repeat(300);
    for (let round = 0; round < 40; round++) {
      const denials = await Promise.all(Array.from({ length: 20 }, () => isDenied(webhook, longName)));
      expect(denials).not.toContain(false);
    }
    expect(await dropped(webhook)).toBeGreaterThan(0);
    return { webhook, pipe };
  }

  it('that is blocked stops neither requests, large ones included, nor SIGTERM', async () => {
    const { webhook } = await startBlocked();
    const large = JSON.stringify(review(pod('p', BAD_SPEC))).padEnd(200_000);
    expect((await webhook.post('validate', large)).status).toBe(200);
    expect(await webhook.daemon.stop('SIGTERM')).toBe(0);
  });

  it('that is read again gets whole lines, and the number that were lost', async () => {
    const { webhook, pipe } = await startBlocked();
    let output = '';
    createReadStream(pipe, 'utf8').on('data', (text) => (output += text));
    await eventually(() => output.endsWith('some log lines"}\n'));
    const lines = output
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines.at(-1).dropped).toBe(await dropped(webhook));
  });

  it.skipIf(!existsSync('/dev/full'))('on a full disk stops neither requests nor SIGTERM', async () => {
    const webhook = await start(writingTo('/dev/full'));
    const before = await dropped(webhook);
    for (let index = 0; index < 5; index++) expect(await isDenied(webhook)).toBe(true);
    // A debug line for each, and one line for the denial.
    expect(await dropped(webhook)).toBe(before + 6);
    expect(await webhook.daemon.stop('SIGTERM')).toBe(0);
  });

  it('whose reader has gone stops nothing', async () => {
    const webhook = await start({ flags: ['--log-level=debug'] });
    webhook.daemon.child.stderr!.destroy();
    await eventually(async () => (await isDenied(webhook)) && (await dropped(webhook)) > 2);
  });
});

it('serve loads no Kubernetes client without a cluster', async () => {
  const [probe, list] = ['probe.cjs', 'loaded'].map((name) => join(scratchFolder(), name)) as [string, string];
  const write = `require('fs').writeFileSync(${JSON.stringify(list)}, Object.keys(require.cache).join('\\n'))`;
  writeFileSync(probe, `process.on('exit', () => ${write});`);
  const webhook = await start({ launcher: [process.execPath, '--require', probe], flags: ['--shutdown-delay=0'] });
  await webhook.daemon.stop('SIGTERM');
  expect(readFileSync(list, 'utf8')).toContain('program.cjs');
  expect(readFileSync(list, 'utf8')).not.toMatch(/kubernetes/);
});
