import { BlockList, isIP } from 'node:net';

const LOOPBACK = ['127.0.0.0/8', '::1'];

const variable = (name: string, env: NodeJS.ProcessEnv): string | undefined =>
  [env[name], env[name.toLowerCase()]].find(Boolean);

function inSubnet(address: string, subnet: string): boolean {
  const family = isIP(address);
  const [base = '', prefix = family === 4 ? '32' : '128'] = subnet.split('/');
  if (isIP(base) !== family || !/^\d+$/.test(prefix) || Number(prefix) > (family === 4 ? 32 : 128)) return false;
  const list = new BlockList();
  const type = family === 4 ? 'ipv4' : 'ipv6';
  list.addSubnet(base, Number(prefix), type);
  return list.check(address, type);
}

/** `example.com` covers that name and all below it. `.example.com` and `*.example.com` cover only those below. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, ownPort = port] = /^(?:\[(.*)\]|([^:]*)):(\d+)$/.exec(entry) ?? [];
  const name = (bracketed ?? plain ?? entry).replace(/^\*\./, '.');
  if (name === '' || ownPort !== port) return false;
  if (isIP(host) !== 0) return inSubnet(host, name);
  return name.startsWith('.') ? host.endsWith(name) : `.${host}`.endsWith(`.${name}`);
}

/**
 * The proxy that kubectl takes from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. The npm packages for this know neither CIDR
 * ranges, which are common in a cluster's NO_PROXY, nor that Go never sends loopback traffic to a proxy.
 */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const secure = server.protocol === 'https:';
  const proxy = variable(secure ? 'HTTPS_PROXY' : 'HTTP_PROXY', env);
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (proxy === undefined || host === 'localhost') return undefined;
  const port = server.port === '' ? (secure ? '443' : '80') : server.port;
  const direct = [...LOOPBACK, ...(variable('NO_PROXY', env) ?? '').toLowerCase().split(',')];
  if (direct.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
