import type { Logger } from 'pino';
import { snapshotOf, watchFiles } from '../../../service/watch-files.js';
import type { Policy } from '../../../policy/policy.js';
import { messageOf } from '../../../text/errors.js';
import type { Metrics } from '../../../webhook/metrics.js';
import { loadPolicy } from '../../flags/common.js';

/** The last good content of the policy file. */
export class LivePolicy {
  private constructor(
    public current: Policy,
    private readonly file: string | undefined,
    private readonly loaded: string,
  ) {}

  /** Throws if the file is bad: at start-up there is no last good policy to fall back on. */
  static async load(file: string | undefined): Promise<LivePolicy> {
    const loaded = await snapshotOf(file === undefined ? [] : [file]);
    return new LivePolicy(await loadPolicy(file), file, loaded);
  }

  follow(log: Logger, metrics: Metrics, stop: AbortSignal): void {
    const { file } = this;
    if (file === undefined) return;
    const reload = async (): Promise<void> => {
      try {
        this.current = await loadPolicy(file);
        metrics.policyReloaded('success');
        log.info({ file, mode: this.current.mode }, 'policy reloaded');
      } catch (error) {
        metrics.policyReloaded('failure');
        log.error({ file, reason: messageOf(error) }, 'the policy file is bad; keeping the last good policy');
      }
    };
    void watchFiles([file], this.loaded, reload, stop);
  }
}
