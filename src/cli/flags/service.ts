import { Option, type Command } from 'commander';
import type { ServiceConnectionFlags } from '../../service/cluster.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';
import { parseDuration, parsePort, policyOption } from './common.js';

/** The flags of every command that runs until it is stopped. */
export interface ServiceFlags extends ServiceConnectionFlags {
  readonly host: string;
  readonly metricsPort: number;
  readonly metricsTokenFile?: string;
  readonly policy?: string;
  readonly logLevel: string;
}

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

/** Its value is in milliseconds. */
export const durationOption = (name: string, description: string, builtIn: string): Option =>
  new Option(`${name} <duration>`, description).argParser(parseDuration).default(parseDuration(builtIn), builtIn);

const serviceOptions = (): Option[] => [
  policyOption(),
  new Option('--kubeconfig <file>', 'connect to the cluster that this file names'),
  new Option('--in-cluster', "connect to the cluster with the pod's service account"),
  new Option('--host <address>', 'the address to listen on').default('127.0.0.1'),
  new Option('--metrics-port <port>', 'the HTTP port of /healthz, /readyz and /metrics')
    .argParser(parsePort)
    .default(8081),
  new Option('--metrics-token-file <file>', 'serve /metrics only to callers that send the bearer token in this file'),
  new Option('--log-level <level>', 'the lowest level that is logged').choices(LOG_LEVELS).default('info'),
];

const variableOf = (option: Option): string => `EPHEMERAL_GUARD_${option.name().toUpperCase().replaceAll('-', '_')}`;

/** Commander turns a switch on if its variable exists at all, even as `false`. */
function readSwitchFromEnvironment(command: Command, option: Option): void {
  if (!option.isBoolean() || command.getOptionValueSource(option.attributeName()) !== 'env') return;
  const variable = variableOf(option);
  const value = process.env[variable] ?? '';
  if (!/^(true|1|false|0|)$/i.test(value)) throw new UserError(`${variable} is ${quote(value)}; write true or false`);
  command.setOptionValue(option.attributeName(), /^(true|1)$/i.test(value));
}

/** Adds the shared flags and the command's own. Each can also be set by an EPHEMERAL_GUARD_* variable. */
export function addServiceOptions(command: Command, own: readonly Option[]): Command {
  const options = [...serviceOptions(), ...own];
  for (const option of options) command.addOption(option.env(variableOf(option)));
  return command.hook('preAction', () => {
    for (const option of options) readSwitchFromEnvironment(command, option);
  });
}
