import type { Command } from 'commander';
import { registerAudit } from './audit/command.js';
import { registerCheck } from './check/command.js';
import { registerExplain } from './explain/command.js';
import { registerFit } from './fit/command.js';
import { registerFix } from './fix/command.js';
import { registerMonitor } from './monitor/command.js';
import { registerNodes } from './nodes/command.js';
import { registerRecommend } from './recommend/command.js';
import { registerRules } from './rules/command.js';
import { registerServe } from './serve/command.js';
import { registerTop } from './top/command.js';
import { registerWhy } from './why/command.js';
import { registerStatus } from './status/command.js';

/** In the order of --help. Each declares its flags and loads its heavy parts only when it runs. */
export const COMMANDS: readonly ((program: Command) => void)[] = [
  registerServe,
  registerMonitor,
  registerCheck,
  registerFix,
  registerExplain,
  registerRules,
  registerStatus,
  registerAudit,
  registerWhy,
  registerNodes,
  registerTop,
  registerRecommend,
  registerFit,
];
