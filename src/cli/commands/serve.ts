import { Option, type Command } from 'commander';
import { parseDuration, parsePort, policyOption } from '../flags.js';
import { readSwitchFromEnvironment, type ServeFlags } from '../serve/flags.js';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

function options(): Option[] {
  return [
    new Option('--host <address>', 'the address to listen on').default('127.0.0.1'),
    new Option('--port <port>', 'the HTTPS port of /validate and /mutate').argParser(parsePort).default(8443),
    new Option('--metrics-port <port>', 'the HTTP port of /healthz, /readyz and /metrics')
      .argParser(parsePort)
      .default(8081),
    new Option('--tls-cert <file>', 'the serving certificate; reloaded when it changes'),
    new Option('--tls-key <file>', 'its private key'),
    new Option('--client-ca <file>', 'admit only callers with a certificate from this CA'),
    policyOption(),
    new Option('--kubeconfig <file>', 'read namespaces, LimitRanges and RuntimeClasses from this cluster'),
    new Option('--in-cluster', "the same, with the pod's service account"),
    new Option('--namespace <name>', "our own namespace, which is never judged (default: the pod's)"),
    new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'),
    new Option('--shutdown-delay <duration>', 'how long to keep serving after SIGTERM')
      .argParser(parseDuration)
      .default(5000, '5s'),
  ];
}

const variableOf = (option: Option): string => `EPHEMERAL_GUARD_${option.name().toUpperCase().replaceAll('-', '_')}`;

export function registerServe(program: Command): void {
  const command = program.command('serve').description('run the admission webhook');
  for (const option of options()) command.addOption(option.env(variableOf(option)));
  command.action(async () => {
    for (const option of command.options) if (option.isBoolean()) readSwitchFromEnvironment(command, option);
    const { serve } = await import('../serve/serve.js');
    await serve(command.opts<ServeFlags>());
  });
}
