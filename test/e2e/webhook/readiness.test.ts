import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { standInApiServer } from '../../support/cluster/kubeconfig.js';
import { send } from '../../support/http.js';
import { eventually } from '../../support/processes.js';
import { bucketOf, proposalOf, usageObject } from '../../support/webhook/webhook-usage.js';
import { Webhook } from '../../support/webhook/webhook.js';

const USAGE = usageObject('Deployment/web', { buckets: [bucketOf(420)], proposal: proposalOf('504Mi') });

/** Resolves when the replica is Ready. A stand-in answers each page of EphemeralUsages, and every other list is empty. */
async function readyReplica(answer: (page: number, response: ServerResponse) => unknown) {
  const kubeconfig = await standInApiServer(({ url }, response) => {
    const { pathname, searchParams } = new URL(url!, 'http://127.0.0.1');
    if (searchParams.has('watch')) response.flushHeaders();
    else if (pathname.endsWith('/ephemeralusages')) answer(Number(searchParams.get('continue')), response);
    else response.end('{"items": []}');
  });
  const webhook = await Webhook.start({ kubeconfig, flags: ['--watch-usage'] });
  onTestFinished(() => webhook.stop());
  return webhook;
}

function sendPage(response: ServerResponse, page: number, pages: number) {
  const item = { ...USAGE, metadata: { ...USAGE.metadata, namespace: `team-${page}` } };
  response.end(JSON.stringify({ items: [item], metadata: { continue: page + 1 < pages ? `${page + 1}` : '' } }));
}

describe('a new replica with --watch-usage', () => {
  it('is not Ready while a long first list makes progress, even after a failed page', async () => {
    let requests = 0;
    const webhook = await readyReplica(async (page, response) => {
      if (++requests === 2) return response.writeHead(500).end();
      await sleep(2000);
      sendPage(response, page, 9);
    });
    expect(await webhook.metric('ephemeral_guard_usage_objects')).toBe(9);
  });

  it('is Ready although the list hangs, and stays Ready when a later one starts to make progress', async () => {
    let isHung = true;
    let lastPage = 0;
    const webhook = await readyReplica(async (page, response) => {
      if (isHung) return;
      await sleep(200);
      sendPage(response, (lastPage = page), 1000);
    });
    isHung = false;
    await eventually(() => lastPage > 2);
    expect((await send(`${webhook.statusUrl}/readyz`)).text).toMatch(/^ok\n.*ephemeralusages: not read yet/s);
  });
});
