import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT } from './programs.js';

export const CLI = join(ROOT, 'dist/cli.js');
const RECORDER = join(ROOT, 'test/support/cluster/record-refusals.cjs');

export interface Result {
  status: number | null;
  stdout: string;
  stderr: string;
}

interface RunOptions {
  input?: string | Buffer;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

const children = new Set<ChildProcess>();
const folders: string[] = [];

function cleanUp() {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
process.on('exit', cleanUp);
// Vitest ends its workers with a signal, which skips the exit handler.
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => process.exit(130));

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'ephemeral-guard-'));
  folders.push(folder);
  return folder;
}

function launch(command: string, args: string[], { env, cwd }: RunOptions) {
  // Nothing that we start may fall back on the machine's own kubeconfig.
  const variables: NodeJS.ProcessEnv = { ...process.env, KUBECONFIG: '/dev/null', ...env };
  if (variables.REFUSALS_FILE) variables.NODE_OPTIONS = `${variables.NODE_OPTIONS ?? ''} --require="${RECORDER}"`;
  const child = spawn(command, args, { cwd, env: variables });
  children.add(child);
  child.on('exit', () => children.delete(child));
  child.stdin.on('error', () => {});
  return child;
}

export async function run(command: string, args: string[], options: RunOptions = {}): Promise<Result> {
  const child = launch(command, args, options);
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.end(options.input);
  const [status] = await once(child, 'close');
  return { status, ...output };
}

/** Runs the built ephemeral-guard command. */
export const cli = (args: string[], options?: RunOptions) => run(process.execPath, [CLI, ...args], options);

const KEPT_OUTPUT = 1 << 20;

/** A program that runs until it is stopped. */
export class Daemon {
  /** The end of what it has written to stdout and stderr. */
  output = '';
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;

  constructor(command: string, args: string[], options: RunOptions = {}) {
    const child = launch(command, args, options);
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => (this.output = (this.output + text).slice(-KEPT_OUTPUT)));
    }
    this.child = child;
    this.exited = once(child, 'close').then(([status]) => status);
  }

  /** Waits until `isReady` holds, and fails with the program's output if it ends or takes too long. */
  async ready(isReady: () => unknown): Promise<void> {
    const hasEnded = () => this.child.exitCode !== null || this.child.signalCode !== null;
    const failure = await eventually(async () => hasEnded() || (await isReady()), 120_000).then(
      () => (hasEnded() ? 'it ended' : undefined),
      (error) => error.message,
    );
    if (failure) throw new Error(`${this.child.spawnfile} did not start (${failure}):\n${this.output.slice(-3000)}`);
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Retries until `attempt` neither throws nor returns false. The deadline only catches a hang. */
export async function eventually<T>(attempt: () => T | Promise<T>, deadlineMs = 60_000): Promise<T> {
  const end = Date.now() + deadlineMs;
  for (;;) {
    const startedAt = Date.now();
    try {
      const result = await attempt();
      if (result !== false) return result;
      throw new Error(`never became true: ${attempt}`);
    } catch (error) {
      if (Date.now() > end) throw error;
    }
    // An attempt that starts a program would otherwise take the CPU from the work that it waits for.
    await sleep(Math.min(Math.max(Date.now() - startedAt, 100), 1000));
  }
}
