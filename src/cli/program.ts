import { Command, CommanderError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { messageOf, UserError } from '../text/errors.js';
import { EXIT } from './exit-status.js';

function report(error: unknown): number {
  // Commander has printed its own message by now.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.clean : EXIT.failed;
  const detail = error instanceof Error ? (error.stack ?? error.message) : messageOf(error);
  process.stderr.write(
    error instanceof UserError ? `error: ${error.message}\n` : `ephemeral-guard has a bug: ${detail}\n`,
  );
  return EXIT.failed;
}

/** Runs the command line, with the commands that these functions declare. */
export function runProgram(commands: readonly ((program: Command) => void)[]): void {
  // A reader such as `head` may close the pipe early, which is no fault.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    process.exit(error.code === 'EPIPE' ? process.exitCode : report(new UserError(`cannot write: ${error.message}`)));
  });

  const program = new Command('ephemeral-guard')
    .description('Keeps pods from being evicted, or from filling a node, through undeclared scratch disk and tmpfs.')
    .version(packageJson.version)
    .showHelpAfterError('(add --help for the options)')
    .exitOverride();
  for (const register of commands) register(program);

  // kubectl takes `-o=json`, where commander would read the value as "=json".
  const words = process.argv.map((word) => word.replace(/^(-[no])=(?=.)/, '$1'));

  program.parseAsync(words).catch((error: unknown) => {
    process.exitCode = report(error);
  });
}
