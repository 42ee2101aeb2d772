import type { Rule } from '../src/policy/rule.js';
import { RULES } from '../src/policy/rules/index.js';
import { listOf } from '../src/text/words.js';
import { wrap } from '../src/text/wrap.js';

export const RULE_REFERENCE = new URL('../docs/rules.md', import.meta.url);

const INTRODUCTION = `<!-- Generated from src/policy/rules by "npm run docs". -->
# Rules

An **error** denies a pod in an enforcing namespace and fails \`check\`. A **warning** is only shown. The
[policy](policy.md) sets each rule to \`error\`, \`warning\` or \`disabled\`, and \`ephemeral-guard rules --policy FILE\`
shows the result; add \`-n NAMESPACE\` for its overrides, or \`-o json\`.

"Long-running" means app containers and sidecars (init containers with \`restartPolicy: Always\`). Ephemeral (debug)
containers are never judged.`;

const link = (name: string) => `[\`${name}\`](#${name})`;
const paragraph = (text: string) => wrap(text, 120).join('\n');

function section({ name, defaultSetting, summary, why, remedy, supersededBy = [] }: Rule): string[] {
  const silence = `It is silent where the same mistake breaks ${listOf(
    supersededBy.map((other) => link(other.name)),
    'or',
  )}.`;
  return [
    `## ${name}`,
    paragraph(`${summary} Default: **${defaultSetting}**.`),
    paragraph(why),
    paragraph(`**Fix.** ${remedy}`),
    ...(supersededBy.length === 0 ? [] : [paragraph(silence)]),
  ];
}

export function ruleReference(): string {
  const rows = RULES.map(({ name, defaultSetting, summary }) => `| ${link(name)} | ${defaultSetting} | ${summary} |`);
  const overview = ['| Rule | Default | Reports |', '|---|---|---|', ...rows].join('\n');
  return `${[INTRODUCTION, overview, ...RULES.flatMap(section)].join('\n\n')}\n`;
}
