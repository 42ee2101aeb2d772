import { Command } from 'commander';
import { COMMANDS } from '../../src/commands/index.js';
import { code, page, table } from './markdown.js';

export function commandReference(): string {
  const program = new Command('ephemeral-guard');
  for (const register of COMMANDS) register(program);
  const help = program.createHelp();
  const sections = program.commands.flatMap((command) => [
    `## ${command.name()}`,
    `${code(help.commandUsage(command))}: ${command.description()}.`,
    table(
      ['Argument or flag', 'Meaning'],
      [
        ...command.registeredArguments.map((argument) => [code(argument.name()), argument.description]),
        ...command.options.map((option) => [code(option.flags), help.optionDescription(option)]),
      ],
    ),
  ]);
  return page('src/commands', 'Commands and flags', ...sections);
}
