import { Command, type Option } from 'commander';
import { COMMANDS } from '../../src/commands/index.js';
import { groupBy } from '../../src/text/group.js';
import { listOf } from '../../src/text/words.js';
import { code, page, table } from './markdown.js';

const INTRODUCTION = `Each command also takes the [shared flags](#shared-flags) that name it. Every flag of \`serve\` and \`monitor\` is also a
variable, such as \`EPHEMERAL_GUARD_METRICS_PORT\`, and the flag wins.`;

export function commandReference(): string {
  const program = new Command('ephemeral-guard');
  for (const register of COMMANDS) register(program);
  const help = program.createHelp();
  const meaningOf = (option: Option) => help.optionDescription(option).replace(/, env: \w+| \(env: \w+\)/, '');
  const uses = program.commands.flatMap((command) =>
    command.options.map((option) => ({ command: command.name(), row: [code(option.flags), meaningOf(option)] })),
  );
  const flags = Array.from(groupBy(uses, ({ row }) => row.join()).values(), (same) => ({
    row: same[0].row,
    commands: listOf(same.map(({ command }) => code(command))),
    isShared: same.length > 1,
  }));
  const own = program.commands.flatMap((command) => {
    const rows = [
      ...command.registeredArguments.map((argument) => [code(argument.name()), argument.description]),
      ...flags.filter(({ commands }) => commands === code(command.name())).map(({ row }) => row),
    ];
    const usage = `${code(help.commandUsage(command))}: ${command.description()}.`;
    return [`## ${command.name()}`, usage, table(['Argument or flag', 'Meaning'], rows)];
  });
  const groups = groupBy(
    flags.filter(({ isShared }) => isShared),
    ({ commands }) => commands,
  );
  const shared = [...groups].flatMap(([commands, group]) => [
    `For ${commands}:`,
    group.map(({ row: [flag, meaning] }) => `- ${flag}: ${meaning}`).join('\n'),
  ]);
  return page('src/commands', 'Commands and flags', INTRODUCTION, ...own, '## Shared flags', ...shared);
}
