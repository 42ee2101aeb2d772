import { commandReference } from './commands.js';
import { metricReference } from './metrics.js';
import { policyReference } from './policy.js';
import { ruleReference } from './rules.js';
import { valueReference } from './values.js';

/** The generated pages of the manual, by their path in docs/. */
export const referencePages = (): Record<string, string> => ({
  'rules.md': ruleReference(),
  'reference/commands.md': commandReference(),
  'reference/metrics.md': metricReference(),
  'reference/policy.md': policyReference(),
  'reference/chart-values.md': valueReference(),
});
