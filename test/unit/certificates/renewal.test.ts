import { generateKeyPairSync } from 'node:crypto';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { readKeyring, type KeyringTexts } from '../../../src/certificates/keyring.js';
import { nextStep, takeStep, type RenewalStep } from '../../../src/certificates/renewal.js';

const HOST = 'ephemeral-guard.ephemeral-guard.svc';
const [MINUTE, DAY] = [60_000, 86_400_000];
const LIFETIMES = { certificate: 90 * DAY, ca: 300 * DAY, overlap: 10 * MINUTE };
const START = Date.UTC(2030, 0, 1);
const EMPTY: KeyringTexts = { 'ca.crt': '', 'ca.key': '', 'tls.crt': '', 'tls.key': '' };

/** Takes every step that is due at `now`, by a replica that has seen the Secret unchanged for `waited`. */
async function advance(texts: KeyringTexts, now: number, waited = 0, host = HOST) {
  const steps: RenewalStep[] = [];
  while (steps.length < 5) {
    const keyring = readKeyring(texts, host, now);
    const age = steps.length === 0 ? waited : 0;
    const step = nextStep(keyring, LIFETIMES, { trustedFor: () => age, switchedFor: age }, now);
    if (step === undefined) return { texts, steps, keyring };
    texts = { ...texts, ...(await takeStep(step, keyring, host, LIFETIMES, now)) };
    steps.push(step);
  }
  throw new Error(`never settled: ${steps.join(', ')}`);
}

describe('certificate renewal', () => {
  let sound: KeyringTexts;
  let other: KeyringTexts;
  afterAll(() => vi.useRealTimers());
  beforeAll(async () => {
    // The replica's own clock. The time that the tests pass in is the API server's.
    vi.setSystemTime(START);
    sound = (await advance(EMPTY, START)).texts;
    other = (await advance(EMPTY, START + 1000)).texts;
  });

  test.each<[string, number, RenewalStep[]]>([
    ['59 days', 59 * DAY, []],
    ['61 days', 61 * DAY, ['issue a certificate']],
    ["the certificate's end", 91 * DAY, ['issue a certificate']],
    ['two thirds of the CA', 201 * DAY, ['issue a certificate', 'add a new CA']],
    ['all but a minute of the CA', 300 * DAY - MINUTE, ['issue a certificate', 'add a new CA', 'switch to the new CA']],
    ["the CA's end", 301 * DAY, ['create a CA and a certificate']],
    ['a clock that was a day ahead', -DAY, ['create a CA and a certificate']],
  ])('after %s', async (_, elapsed, steps) => {
    expect((await advance(sound, START + elapsed)).steps).toEqual(steps);
  });

  test('keeps what was issued by the clock of one API server that is a day ahead', async () => {
    const { texts } = await advance(EMPTY, START + DAY);
    expect((await advance(texts, START)).steps).toEqual([]);
  });

  test('waits a whole overlap before it uses a new CA, and another before it drops the old one', async () => {
    const now = START + 201 * DAY;
    let { texts } = await advance(sound, now);
    for (const step of ['switch to the new CA', 'retire the old CA']) {
      expect(texts['ca.crt']).toContain(sound['ca.crt']);
      expect((await advance(texts, now, LIFETIMES.overlap - 1)).steps).toEqual([]);
      const next = await advance(texts, now, LIFETIMES.overlap);
      expect(next.steps).toEqual([step]);
      texts = next.texts;
    }
    expect(texts['ca.crt']).not.toContain(sound['ca.crt']);
  });

  const corrupt = (key: string) => key.slice(0, 80) + (key[80] === 'A' ? 'B' : 'A') + key.slice(81);
  const rsaKey = () =>
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();

  test.each<[string, () => Partial<KeyringTexts>, RenewalStep]>([
    ['no CA key', () => ({ 'ca.key': '' }), 'add a new CA'],
    ["another CA's key", () => ({ 'ca.key': other['ca.key'] }), 'add a new CA'],
    ['a CA key whose private half is corrupt', () => ({ 'ca.key': corrupt(sound['ca.key']) }), 'add a new CA'],
    ['a key whose private half is corrupt', () => ({ 'tls.key': corrupt(sound['tls.key']) }), 'issue a certificate'],
    ['an RSA CA key', () => ({ 'ca.key': rsaKey() }), 'add a new CA'],
    ["another certificate's key", () => ({ 'tls.key': other['tls.key'] }), 'issue a certificate'],
    [
      "another CA's certificate",
      () => ({ 'tls.crt': other['tls.crt'], 'tls.key': other['tls.key'] }),
      'issue a certificate',
    ],
    [
      'the certificate in place of the CA',
      () => ({ 'ca.crt': sound['tls.crt'], 'ca.key': sound['tls.key'] }),
      'create a CA and a certificate',
    ],
  ])('with %s', async (_, damage, step) => {
    expect((await advance({ ...sound, ...damage() }, START + DAY)).steps).toEqual([step]);
  });

  test('after a restore into another namespace', async () => {
    expect((await advance(sound, START, 0, 'ephemeral-guard.elsewhere.svc')).steps).toEqual(['issue a certificate']);
  });

  test('ends with a certificate and a signer, whatever is overwritten', async () => {
    const key = fc.constantFrom(...(Object.keys(EMPTY) as (keyof KeyringTexts)[]));
    const damage = fc.record({ key, at: fc.nat(600), text: fc.oneof(fc.string(), fc.constantFrom('A', 'AAAA', '/')) });
    await fc.assert(
      fc.asyncProperty(fc.array(damage, { maxLength: 3 }), async (damages) => {
        const texts = { ...sound };
        for (const { key, at, text } of damages)
          texts[key] = texts[key].slice(0, at) + text + texts[key].slice(at + text.length);
        const { keyring } = await advance(texts, START + DAY);
        expect([keyring.serving, keyring.signer]).not.toContain(undefined);
      }),
      { numRuns: 100, seed: 1 },
    );
  });
});
