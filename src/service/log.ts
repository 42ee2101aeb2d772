import { pino, stdTimeFunctions, type Logger } from 'pino';
import { LogSink } from './log-sink.js';

let sink: LogSink | undefined;

export const DROPPED_LINES_HELP = 'Log lines that were dropped because stderr was blocked or full.';

export const droppedLogLines = (): number => sink?.dropped ?? 0;

/** The process's log: JSON lines on stderr, which never make it wait. */
export function createLog(level: string): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  sink = new LogSink(process.stderr, (dropped) => log.warn({ dropped }, 'stderr could not take some log lines'));
  const log: Logger = pino({ level, base: null, timestamp: stdTimeFunctions.isoTime, formatters }, sink);
  // Node.js prints its warnings as plain text, which would break the JSON lines. Users cannot fix a library's deprecation.
  process.removeAllListeners('warning').on('warning', ({ name, message }) => {
    log[name === 'DeprecationWarning' ? 'debug' : 'warn']({ name, reason: message }, 'warning from Node.js');
  });
  return log;
}
