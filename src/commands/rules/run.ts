import { loadPolicy } from '../../cli/flags/common.js';
import type { Rule } from '../../policy/rule.js';
import { RULES } from '../../policy/rules/index.js';
import type { Settings } from '../../policy/settings.js';
import { styleFor } from '../../report/style.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';
import { nearest } from '../../text/suggest.js';
import { listOf } from '../../text/words.js';
import { ruleList, rulePage, rulesJson } from './report.js';

export interface RulesFlags {
  readonly policy?: string;
  readonly namespace?: string;
  readonly output: 'text' | 'json';
}

function ruleNamed(name: string): Rule {
  const rule = RULES.find((each) => each.name === name);
  if (rule !== undefined) return rule;
  const names = RULES.map((each) => each.name);
  const near = nearest(name, names);
  const meant = near === undefined ? names.filter((each) => name !== '' && each.includes(name.toLowerCase())) : [near];
  const hint = meant.length === 0 ? '"ephemeral-guard rules" lists them' : `did you mean ${listOf(meant, 'or')}?`;
  throw new UserError(`there is no rule ${quote(name)}; ${hint}`);
}

export async function showRules(name: string | undefined, flags: RulesFlags): Promise<void> {
  const shown = name === undefined ? RULES : [ruleNamed(name)];
  const policy = await loadPolicy(flags.policy);
  const settings: Settings['rules'] =
    (flags.namespace === undefined ? policy.document : policy.in(flags.namespace)).rules ?? {};
  const rules = shown.map((rule) => ({ rule, setting: settings[rule.name] ?? rule.defaultSetting }));
  const style = styleFor(process.stdout, process.env);
  if (flags.output === 'json') process.stdout.write(rulesJson(rules));
  else if (name === undefined) process.stdout.write(ruleList(rules, style));
  else for (const rule of rules) process.stdout.write(rulePage(rule, style));
}
