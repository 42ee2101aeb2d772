import { scopeOf, type ScopeFlags } from '../../cli/flags/cluster.js';
import { readCluster, reportGaps, type ReadingFlags } from '../../cli/read-cluster.js';
import { gapsJson } from '../../report/gaps.js';
import { jsonText } from '../../report/json.js';
import { provenanceJson } from '../../report/provenance.js';
import { styleFor } from '../../report/style.js';
import { diagnose } from './diagnosis.js';
import { readStory } from './read-cluster.js';
import { whyJson } from './report/json.js';
import { whyText } from './report/text.js';
import { parseTarget } from './target.js';

export interface WhyFlags extends ReadingFlags, Pick<ScopeFlags, 'namespace'> {
  readonly output: 'text' | 'json';
}

export async function why(written: string, flags: WhyFlags): Promise<void> {
  const { story, gaps, provenance } = await readCluster(flags, async (reader, _, { policy, provenance }) => {
    const target = parseTarget(written, scopeOf(flags, reader.connection) ?? 'default', policy.catalog.kinds);
    return { story: await readStory(reader, target, policy), gaps: reader.gaps, provenance };
  });
  const diagnosis = diagnose(story);
  process.stdout.write(
    flags.output === 'json'
      ? jsonText({ ...provenanceJson(provenance), ...whyJson(story, diagnosis), gaps: gapsJson(gaps) })
      : whyText(story, diagnosis, styleFor(process.stdout, process.env)),
  );
  reportGaps(gaps);
}
