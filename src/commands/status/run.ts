import { existsSync } from 'node:fs';
import { join } from 'node:path';
import packageJson from '../../../package.json' with { type: 'json' };
import { EXIT } from '../../cli/exit-status.js';
import { readCluster, reportGaps, type ReadingFlags } from '../../cli/read-cluster.js';
import { gapsJson } from '../../report/gaps.js';
import { jsonText } from '../../report/json.js';
import { styleFor } from '../../report/style.js';
import { problemsOf } from './problems.js';
import { readStatus } from './read-cluster.js';
import { statusJson } from './report/json.js';
import { statusText } from './report/text.js';

export interface StatusFlags extends ReadingFlags {
  readonly probeNamespace?: string;
  readonly output: 'text' | 'json';
}

// The package ships its chart beside dist/. The image does not.
const CHART = join(__dirname, '..', 'manifests', 'chart');

export async function showStatus(flags: StatusFlags): Promise<void> {
  const { status, gaps, connection } = await readCluster(flags, async (reader) => ({
    status: await readStatus(reader, flags.probeNamespace),
    gaps: reader.gaps,
    connection: reader.connection,
  }));
  const { context, server, kubectlFlags } = connection;
  const { version } = packageJson;
  const problems = problemsOf(status, { kubectlFlags, version, chart: existsSync(CHART) ? CHART : undefined });
  const report = { ...status, context, server, version, problems, isPartial: gaps.length > 0 };
  process.exitCode = problems.length > 0 ? EXIT.findings : EXIT.clean;
  process.stdout.write(
    flags.output === 'json'
      ? jsonText({ ...statusJson(report), gaps: gapsJson(gaps) })
      : statusText(report, styleFor(process.stdout, process.env)),
  );
  reportGaps(gaps);
}
