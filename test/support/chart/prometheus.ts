import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { send } from '../http.js';
import { reservePorts } from '../ports.js';
import { Daemon, scratchFolder } from '../processes.js';
import { findProgram, ROOT } from '../programs.js';
import { requiredInCi } from './chart-programs.js';
import { CHART } from './chart.js';

export const RULE_FILES = ['alerts.yaml', 'monitor-alerts.yaml'].map((name) => join(CHART, name));

/** The expression of each of the chart's alerts, by name. */
export const ALERTS: Record<string, string> = Object.fromEntries(
  RULE_FILES.flatMap((path) => (load(readFileSync(path, 'utf8')) as any).groups)
    .flatMap(({ rules }) => rules)
    .map(({ alert, expr }) => [alert, expr]),
);

const UNPACKED = join(ROOT, '.tools/prometheus');

/** conda-forge's Prometheus has no promtool, so this unpacks Debian's. It needs no root and changes no system file. */
function unpackDebianPackages() {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
  const call = (command: string, ...args: string[]) => spawnSync(command, args, { cwd, stdio: ['ignore', 2, 2] });
  const apt = ['-qq', '-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`];
  console.error('Unpacking prometheus from the system packages into .tools ...');
  call('apt-get', ...apt, 'update');
  const staged = `${UNPACKED}-${process.pid}`;
  mkdirSync(staged, { recursive: true });
  // Later Debian releases have promtool in a package of its own.
  for (const name of ['prometheus', 'promtool']) {
    if (existsSync(join(staged, 'usr/bin', name))) continue;
    call('apt-get', ...apt, 'download', name);
    const archive = readdirSync(cwd).find((file) => file.startsWith(`${name}_`));
    if (archive === undefined) return;
    call('dpkg-deb', '--extract', archive, staged);
  }
  renameSync(staged, UNPACKED);
}

export function prometheusProgram(name: 'prometheus' | 'promtool'): string | undefined {
  const found = findProgram(name);
  if (found) return found;
  if (!existsSync(UNPACKED) && findProgram('apt-get')) unpackDebianPackages();
  return requiredInCi(join(UNPACKED, 'usr/bin', name), `${name} not found. Put it on PATH.`);
}

export interface Series {
  labels: Record<string, string>;
  value: number;
}

/** A real Prometheus on loopback that scrapes every second. */
export class Prometheus {
  private constructor(
    private readonly daemon: Daemon,
    private readonly url: string,
  ) {}

  static async start(scrapeConfigs: object[]): Promise<Prometheus> {
    const [folder, [port]] = [scratchFolder(), await reservePorts(1)];
    const global = { scrape_interval: '1s', evaluation_interval: '1s' };
    const config = join(folder, 'prometheus.json');
    writeFileSync(config, JSON.stringify({ global, scrape_configs: scrapeConfigs, rule_files: RULE_FILES }));
    const daemon = new Daemon(prometheusProgram('prometheus')!, [
      `--config.file=${config}`,
      `--storage.tsdb.path=${join(folder, 'data')}`,
      `--web.listen-address=127.0.0.1:${port}`,
    ]);
    const prometheus = new Prometheus(daemon, `http://127.0.0.1:${port}`);
    await daemon.ready(async () => (await prometheus.query('up == 1')).length === scrapeConfigs.length);
    return prometheus;
  }

  async api(path: string, parameters: Record<string, string> = {}): Promise<any> {
    const { status, body, text } = await send(`${this.url}/api/v1/${path}?${new URLSearchParams(parameters)}`);
    if (status !== 200) throw new Error(`${path} ${JSON.stringify(parameters)} gave ${status}: ${text}`);
    return body.data;
  }

  async query(query: string): Promise<Series[]> {
    const { result } = await this.api('query', { query });
    return result.map(({ metric, value }: any) => ({ labels: metric, value: Number(value[1]) }));
  }

  stop() {
    return this.daemon.stop();
  }
}
