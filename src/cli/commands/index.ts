import type { Command } from 'commander';
import { registerAudit } from './audit.js';
import { registerCheck } from './check.js';
import { registerExplain } from './explain.js';
import { registerFit } from './fit.js';
import { registerFix } from './fix.js';
import { registerMonitor } from './monitor.js';
import { registerNodes } from './nodes.js';
import { registerRecommend } from './recommend.js';
import { registerRules } from './rules.js';
import { registerServe } from './serve.js';

/** In the order of --help. Each declares its flags and loads its heavy parts only when it runs. */
export const COMMANDS: readonly ((program: Command) => void)[] = [
  registerServe,
  registerMonitor,
  registerCheck,
  registerFix,
  registerExplain,
  registerRules,
  registerAudit,
  registerNodes,
  registerRecommend,
  registerFit,
];
