import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './programs.js';

export const TRUTH = join(ROOT, 'test/truth');

export const truth = (name: string) => JSON.parse(readFileSync(join(TRUTH, name), 'utf8'));
