import {
  caBundles,
  secretText,
  Snapshot,
  writeCaBundle,
  writeSecretTexts,
  type ObjectAddress,
} from '../cluster/certificate-objects.js';
import type { Connection } from '../cluster/connection.js';
import { bundleOf, expiryOf, isSame, readKeyring, type Keyring, type KeyringTexts, type Serving } from './keyring.js';
import { mayServe, nextStep, takeStep, type Lifetimes, type Waits } from './renewal.js';
import { Repairs } from './repairs.js';
import { Sightings } from './sightings.js';
import type { CertificateListener } from './source.js';

export interface KeeperSettings {
  readonly namespace: string;
  readonly secret: ObjectAddress;
  readonly webhookConfigurations: readonly ObjectAddress[];
  /** The name by which the API server knows our Service. */
  readonly hostName: string;
  readonly lifetimes: Lifetimes;
  /** The API server's clock, by which it accepts or refuses our certificate. */
  readonly clock: { now(): number };
}

const textsOf = (secret: Snapshot): KeyringTexts => ({
  'ca.crt': secretText(secret, 'ca.crt'),
  'ca.key': secretText(secret, 'ca.key'),
  'tls.crt': secretText(secret, 'tls.crt'),
  'tls.key': secretText(secret, 'tls.key'),
});

const hasBundle = (configuration: Snapshot, bundle: string): boolean =>
  caBundles(configuration).every((found) => found === bundle);

/** Brings the Secret, the caBundles and the certificate in use into line. Every replica runs one, and none leads. */
export class Keeper {
  private inUse: Serving | undefined;
  private readonly published = new Sightings();
  private readonly switched = new Sightings();
  private readonly repairs: Repairs;

  constructor(
    private readonly connection: Connection,
    private readonly settings: KeeperSettings,
    private readonly listener: CertificateListener,
  ) {
    this.repairs = new Repairs(connection, listener);
  }

  get isServing(): boolean {
    return this.inUse !== undefined;
  }

  /** Says whether it changed the Secret, and so should run again. Losing a race throws an ApiError with status 409. */
  async reconcile(): Promise<boolean> {
    // The Secret is read last. So a caBundle that we write is never older than the one that it replaces.
    const reads = this.settings.webhookConfigurations.map((address) => Snapshot.read(this.connection, address));
    const configurations = (await Promise.all(reads)).filter((snapshot) => snapshot !== undefined);
    const secret = await this.repairs.secret(this.settings.secret, configurations[0]);
    const keyring = this.salvage(textsOf(secret), configurations);
    if (await this.renew(secret, keyring)) return true;
    try {
      await this.publish(keyring, configurations);
    } finally {
      // A replica that is already serving must take a renewed certificate even if it cannot write a caBundle.
      if (this.isServing) this.serve(keyring);
    }
    this.serve(keyring);
    // One whose caBundle was just written is out of date. Its watch brings us back here.
    for (const configuration of configurations.filter((each) => hasBundle(each, bundleOf(keyring.trusted)))) {
      await this.repairs.own(configuration, this.settings.namespace);
    }
    return false;
  }

  /** Replicas may still serve a certificate whose CA a damaged Secret has lost, so what is trusted now stays trusted. */
  private salvage(texts: KeyringTexts, configurations: readonly Snapshot[]): Keyring {
    const read = (...more: string[]): Keyring =>
      readKeyring(
        { ...texts, 'ca.crt': [texts['ca.crt'], ...more].join('\n') },
        this.settings.hostName,
        this.settings.clock.now(),
      );
    const keyring = read();
    if (keyring.signer !== undefined && keyring.serving !== undefined) return keyring;
    return read(...configurations.flatMap(caBundles), this.inUse?.issuer.toString() ?? '');
  }

  private waits({ signer }: Keyring): Waits {
    return { trustedFor: (ca) => this.published.ageOf(ca), switchedFor: this.switched.ageOf(signer?.certificate) };
  }

  private async renew(secret: Snapshot, keyring: Keyring): Promise<boolean> {
    const { hostName, lifetimes } = this.settings;
    const now = this.settings.clock.now();
    const step = nextStep(keyring, lifetimes, this.waits(keyring), now);
    const bundle = bundleOf(keyring.trusted);
    if (step === undefined && bundle === secretText(secret, 'ca.crt')) return false;
    const changes = step === undefined ? { 'ca.crt': bundle } : await takeStep(step, keyring, hostName, lifetimes, now);
    await writeSecretTexts(secret, changes);
    this.listener.wrote(secret.path, step ?? 'repair ca.crt');
    return true;
  }

  private async publish({ trusted, signer, serving }: Keyring, configurations: readonly Snapshot[]): Promise<void> {
    const bundle = bundleOf(trusted);
    for (const configuration of configurations) {
      if (hasBundle(configuration, bundle)) continue;
      await writeCaBundle(configuration, bundle);
      this.listener.wrote(configuration.path, 'set caBundle');
    }
    this.published.see(trusted);
    this.switched.see(signer && serving && isSame(signer.certificate, serving.issuer) ? [signer.certificate] : []);
  }

  private serve(keyring: Keyring): void {
    const { inUse } = this;
    const { serving, trusted } = keyring;
    if (serving === undefined || serving.cert === inUse?.cert) return;
    if (
      inUse &&
      !mayServe(serving, inUse, trusted, this.settings.lifetimes, this.waits(keyring), this.settings.clock.now())
    )
      return;
    this.listener.use({ cert: serving.cert, key: serving.key }, expiryOf(serving.issuer));
    this.inUse = serving;
  }
}
