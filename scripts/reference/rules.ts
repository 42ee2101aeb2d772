import type { Rule } from '../../src/policy/rule.js';
import { RULES } from '../../src/policy/rules/index.js';
import { listOf } from '../../src/text/words.js';
import { wrap } from '../../src/text/wrap.js';
import { page, table } from './markdown.js';

const INTRODUCTION = `An **error** denies a pod in an enforcing namespace and fails \`check\`. A **warning** is only shown. The
[policy](policy.md) sets each rule to \`error\`, \`warning\` or \`disabled\`, and \`ephemeral-guard rules --policy FILE\`
shows the result; add \`-n NAMESPACE\` for its overrides, or \`-o json\`.

A *long-running container* is an app container or a sidecar, which is an init container with \`restartPolicy: Always\`. Any
other init container is *plain*. Ephemeral (debug) containers are never checked.`;

const link = (name: string) => `[\`${name}\`](#${name})`;
const paragraph = (text: string) => wrap(text, 120).join('\n');

function section({ name, why, remedy, supersededBy = [] }: Rule): string[] {
  const silence = `It is not reported if the same mistake also breaks ${listOf(
    supersededBy.map((other) => link(other.name)),
    'or',
  )}.`;
  return [
    `## ${name}`,
    paragraph(why),
    paragraph(`**Fix.** ${remedy}`),
    ...(supersededBy.length === 0 ? [] : [paragraph(silence)]),
  ];
}

export function ruleReference(): string {
  const rows = RULES.map(({ name, defaultSetting, summary }) => [link(name), defaultSetting, summary]);
  return page(
    'src/policy/rules',
    'Rules',
    INTRODUCTION,
    table(['Rule', 'Default', 'Reports'], rows),
    ...RULES.flatMap(section),
  );
}
