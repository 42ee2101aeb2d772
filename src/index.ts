// The library. Every name here is public; docs/library.md describes them.
export type { Footprint } from './commands/explain/footprint.js';
export { defaultsPatch, evaluate, footprints } from './library.js';
export type { Finding, Options, Problem, Verdict } from './library.js';
export { loadPolicyFile, parsePolicy } from './manifest/policy/file.js';
export type { PatchOperation } from './policy/defaults/patch.js';
export type { Policy } from './policy/policy.js';
export type { Severity } from './policy/rule.js';
export type { RuleName } from './policy/rules/index.js';
export { UserError } from './text/errors.js';
