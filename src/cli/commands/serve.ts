import { Option, type Command } from 'commander';
import { parseDuration, parsePort, policyOption } from '../flags/common.js';
import { readSwitchFromEnvironment, type ServeFlags } from '../run/serve/flags.js';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

const durationOption = (name: string, description: string, builtIn: string): Option =>
  new Option(`${name} <duration>`, description).argParser(parseDuration).default(parseDuration(builtIn), builtIn);

function options(): Option[] {
  return [
    new Option('--host <address>', 'the address to listen on').default('127.0.0.1'),
    new Option('--port <port>', 'the HTTPS port of /validate and /mutate').argParser(parsePort).default(8443),
    new Option('--metrics-port <port>', 'the HTTP port of /healthz, /readyz and /metrics')
      .argParser(parsePort)
      .default(8081),
    new Option('--tls-cert <file>', 'the serving certificate; reloaded when it changes'),
    new Option('--tls-key <file>', 'its private key'),
    new Option(
      '--certificate-secret <name>',
      'or make and renew a CA and a certificate in this Secret, and set caBundle',
    ),
    durationOption('--certificate-lifetime', 'how long such a certificate lasts', '90d'),
    durationOption('--ca-lifetime', 'how long such a CA lasts', '1825d'),
    durationOption('--ca-overlap', 'how long a CA is trusted before its first use and after its last', '10m'),
    new Option('--client-ca <file>', 'admit only callers with a certificate from this CA'),
    policyOption(),
    new Option('--kubeconfig <file>', 'read namespaces, LimitRanges and RuntimeClasses from this cluster'),
    new Option('--in-cluster', "the same, with the pod's service account"),
    new Option('--namespace <name>', "our own namespace, which is never judged (default: the pod's)"),
    new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'),
    durationOption('--shutdown-delay', 'how long to keep serving after SIGTERM', '5s'),
  ];
}

const variableOf = (option: Option): string => `EPHEMERAL_GUARD_${option.name().toUpperCase().replaceAll('-', '_')}`;

export function registerServe(program: Command): void {
  const command = program.command('serve').description('run the admission webhook');
  for (const option of options()) command.addOption(option.env(variableOf(option)));
  command.action(async () => {
    for (const option of command.options) if (option.isBoolean()) readSwitchFromEnvironment(command, option);
    const { serve } = await import('../run/serve/serve.js');
    await serve(command.opts<ServeFlags>());
  });
}
