import { messageOf, UserError } from '../text/errors.js';
import { printable } from '../text/escape.js';

interface Listener {
  listen(host: string, port: number): Promise<number>;
}

/** Resolves to the port. `flag` is the one that sets the port, for the error message. */
export async function listen(server: Listener, host: string, port: number, flag: string): Promise<number> {
  try {
    return await server.listen(host, port);
  } catch (error) {
    // `::` is every address of both families, but a kernel without IPv6 refuses it.
    if (host === '::' && messageOf(error).includes('EAFNOSUPPORT')) return listen(server, '0.0.0.0', port, flag);
    throw new UserError(printable(`cannot listen on ${host}:${port} (${messageOf(error)}); change --host or ${flag}`));
  }
}

export const nextSignal = (): Promise<NodeJS.Signals> =>
  new Promise((resolve) => process.once('SIGTERM', resolve).once('SIGINT', resolve));

/** Call it last. A call that is never answered, or log lines that nobody reads, must not keep the process alive. */
export function exitSoon(): void {
  setTimeout(() => process.exit(), 500).unref();
}
