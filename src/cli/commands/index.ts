import type { Command } from 'commander';
import { registerCheck } from './check.js';
import { registerFit } from './fit.js';
import { registerServe } from './serve.js';

/** In the order of --help. Each declares its flags and loads its heavy parts only when it runs. */
export const COMMANDS: readonly ((program: Command) => void)[] = [registerServe, registerCheck, registerFit];
