// `check` runs on every commit, and Node.js scans all of a bundle at each start. So it has a bundle of its own.
import { runProgram } from './cli/program.js';
import { registerCheck } from './commands/check/command.js';

runProgram([registerCheck]);
