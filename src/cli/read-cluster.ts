import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ClusterReader } from '../cluster/reader.js';
import { gapsText } from '../report/gaps.js';
import { connect, withConnectionFlags, type ConnectionFlags } from './flags/cluster.js';
import { EXIT } from './exit-status.js';
import { parseDuration } from './flags/common.js';
import { Progress } from './progress.js';

export interface ReadingFlags extends ConnectionFlags {
  /** In milliseconds. */
  readonly requestTimeout: number;
}

// The longest that a timer can wait. As in kubectl, 0 asks for no timeout.
const FOREVER_MS = 2 ** 31 - 1;

function parseTimeout(text: string): number {
  // kubectl takes a bare number as seconds.
  const milliseconds = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
  if (milliseconds === 0 && /[1-9]/.test(text)) throw new InvalidArgumentError('Write 1ms or more, or 0 for none.');
  return milliseconds === 0 ? FOREVER_MS : Math.min(milliseconds, FOREVER_MS);
}

/** --kubeconfig, --context and --request-timeout. */
export function withReadingFlags(command: Command): Command {
  const timeout = new Option('--request-timeout <duration>', 'how long to wait for each request; 0 is for ever');
  return withConnectionFlags(command).addOption(timeout.argParser(parseTimeout).default(30_000, '30s'));
}

/** Connects and runs `read`, with a progress line that is gone again when it returns or throws. */
export async function readCluster<Result>(
  flags: ReadingFlags,
  read: (reader: ClusterReader, progress: Progress) => Promise<Result>,
): Promise<Result> {
  const [connection, { ClusterReader }] = await Promise.all([connect(flags), import('../cluster/reader.js')]);
  const progress = new Progress();
  try {
    const onProgress = (describe: () => string): void => progress.update(describe);
    return await read(await ClusterReader.open(connection, { timeoutMs: flags.requestTimeout, onProgress }), progress);
  } finally {
    progress.clear();
  }
}

/** Call it last. It says on stderr what is missing, and a partial result exits 2 whatever it found. */
export function reportGaps(gaps: ClusterReader['gaps']): void {
  if (gaps.length === 0) return;
  process.stderr.write(gapsText(gaps));
  process.exitCode = EXIT.failed;
}
