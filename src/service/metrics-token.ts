import { readFile } from 'node:fs/promises';
import { messageOf } from '../text/errors.js';
import { printable } from '../text/escape.js';
import { isSecret } from './secret.js';

interface MetricsRefusal {
  readonly status: 401 | 503;
  readonly text: string;
}

const BEARER = /^bearer +(\S+)$/i;

/** Why a scrape gets no metrics, if it gets none. The file is read each time, since its Secret can be filled or replaced. */
export async function refusalOfScrape(tokenFile: string, authorization = ''): Promise<MetricsRefusal | undefined> {
  let token: string;
  try {
    token = (await readFile(tokenFile, 'utf8')).trim();
  } catch (error) {
    return { status: 503, text: printable(`cannot read --metrics-token-file: ${messageOf(error)}`) };
  }
  if (token === '') return { status: 503, text: 'the --metrics-token-file is empty' };
  if (isSecret(BEARER.exec(authorization)?.[1] ?? '', token)) return undefined;
  return {
    status: 401,
    text: 'send the bearer token of --metrics-token-file; the chart keeps it in the Secret ephemeral-guard-metrics',
  };
}
