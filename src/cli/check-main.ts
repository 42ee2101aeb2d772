// `check` runs on every commit, and Node.js scans all of a bundle at each start. So it has a bundle of its own.
import { registerCheck } from './commands/check.js';
import { runProgram } from './program.js';

runProgram([registerCheck]);
