import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below the range from which kernels give ports to other listeners and to outgoing connections. */
const FIRST_PORT = 12_000;
const LAST_PORT = 15_999;
const MAX_TRIES = 100;

/** The UDP port of the same number is the lock: only one process can bind it, and it is released when that one ends. */
async function reserve(port: number): Promise<boolean> {
  const lock = createSocket('udp4').unref();
  try {
    await once(lock.bind(port, '127.0.0.1'), 'listening');
    const probe = createServer().listen(port, '127.0.0.1');
    await once(probe, 'listening');
    await once(probe.close(), 'close');
    return true;
  } catch (error) {
    lock.close();
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
    throw error;
  }
}

async function reservePort(): Promise<number> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const port = randomInt(FIRST_PORT, LAST_PORT + 1);
    if (await reserve(port)) return port;
  }
  throw new Error(`no free port from ${FIRST_PORT} to ${LAST_PORT} in ${MAX_TRIES} tries`);
}

/**
 * Loopback TCP ports that no other test gets until this process ends. A program may take seconds to listen on one, or be
 * stopped and started again on it.
 */
export const reservePorts = (count: number): Promise<number[]> =>
  Promise.all(Array.from({ length: count }, reservePort));
