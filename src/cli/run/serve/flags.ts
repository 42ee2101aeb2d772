import type { Command, Option } from 'commander';
import { UserError } from '../../../text/errors.js';
import { quote } from '../../../text/escape.js';

export interface ServeFlags {
  readonly host: string;
  readonly port: number;
  readonly metricsPort: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly certificateSecret?: string;
  /** This and the next two are in milliseconds. */
  readonly certificateLifetime: number;
  readonly caLifetime: number;
  readonly caOverlap: number;
  readonly clientCa?: string;
  readonly policy?: string;
  readonly kubeconfig?: string;
  readonly inCluster?: boolean;
  readonly namespace?: string;
  readonly logLevel: string;
  /** In milliseconds. */
  readonly shutdownDelay: number;
}

/** Commander turns a switch on if its variable exists at all, even as `false`. */
export function readSwitchFromEnvironment(command: Command, option: Option): void {
  const { envVar } = option;
  if (envVar === undefined || command.getOptionValueSource(option.attributeName()) !== 'env') return;
  const value = process.env[envVar] ?? '';
  if (!/^(true|1|false|0|)$/i.test(value)) throw new UserError(`${envVar} is ${quote(value)}; write true or false`);
  command.setOptionValue(option.attributeName(), /^(true|1)$/i.test(value));
}
