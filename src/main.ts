import { runProgram } from './cli/program.js';
import { COMMANDS } from './commands/index.js';

runProgram(COMMANDS);
