/** A certificate, or a chain that starts with it, and its private key. Both are PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateListener {
  /** The pair to serve from now on, and when its CA expires, where that is known. */
  use(pair: KeyPair, caExpiresAt?: number): void;
  /** The source has changed the object at this API path. */
  wrote(path: string, change: string): void;
  /** Something failed, and the last pair stays in use. */
  warn(message: string): void;
}

/** Where the serving certificate comes from. */
export interface CertificateSource {
  /** Resolves once `listener.use` has had a first pair, and goes on to hand it each new one until `stop` is aborted. */
  start(listener: CertificateListener, stop: AbortSignal): Promise<void>;
}
