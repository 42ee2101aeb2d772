import { size } from '../../report/layout.js';
import { printable } from '../../text/escape.js';
import { shellCommand } from '../../text/shell.js';
import { countsInodes, type DiskAccount, type PodShare } from '../../usage/disk-account.js';
import type { Story } from './story.js';

/** What `why` concludes. The texts are printable. */
export interface Diagnosis {
  readonly kind:
    | ('limit' | 'leak' | 'logs' | 'request' | 'jump' | 'another-pod' | 'uncharged' | 'images' | 'inodes' | 'disk-size')
    | ('refused' | 'not-disk' | 'unknown' | 'none');
  readonly cause: string;
  /** The one change that helps. */
  readonly fix: string | undefined;
  /** A command that says more, or gives the value. */
  readonly next?: string | undefined;
}

export const inodeCount = (amount: bigint): string => amount.toLocaleString('en');

/** How to write the amounts of an account. */
export const amountsOf = (account: Pick<DiskAccount, 'signal'>): ((amount: bigint) => string) =>
  countsInodes(account) ? inodeCount : size;

export const qualified = ({ namespace = '', name = '' }: Pick<PodShare, 'namespace' | 'name'>): string =>
  printable(`${namespace}/${name}`);

/** At the start of a sentence. */
export const shareName = (pod: PodShare): string =>
  pod.name === undefined ? 'A pod in another namespace' : `Pod ${qualified(pod)}`;

export const ourCommand = ({ connectionFlags }: Story, ...words: string[]): string =>
  shellCommand(['ephemeral-guard', ...words, ...connectionFlags]);

export const LEAK_FIX = 'Find what it writes and never removes. A larger size would only put off the next eviction.';
export const ROTATION_FIX = "Log less, or raise the kubelet's containerLogMaxWorkers so that rotation keeps up.";
