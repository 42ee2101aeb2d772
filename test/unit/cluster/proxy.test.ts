import { expect, it } from 'vitest';
import { proxyFromEnvironment } from '../../../src/cluster/proxy.js';

// A name that bypasses the proxy would need DNS, so these follow the documentation of Go's httpproxy package.
it.each([
  ['api.corp.test', 'corp.test', false],
  ['corp.test', 'corp.test', false],
  ['mycorp.test', 'corp.test', true],
  ['api.corp.test', '.CORP.test', false],
  ['corp.test', '.corp.test', true],
  ['api.corp.test', '*.corp.test', false],
  ['api.corp.test', 'corp.test:443', false],
  ['api.corp.test:6443', 'corp.test:443', true],
  ['api.corp.test', ',,10.0.0.0/8', true],
  ['10.1.2.3', '10.0.0.0/99,10.0.0.0/x', true],
  ['[fd00::1]', 'fd00::/8', false],
  ['[fd00::1]:6443', '[fd00::1]:6443', false],
  ['[fd00::1]', '10.0.0.0/8', true],
  ['[::1]', '', false],
  ['localhost', '', false],
])('%s with NO_PROXY=%s goes through the proxy: %s', (host, NO_PROXY, isProxied) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), { https_proxy: 'proxy.test:3128', NO_PROXY });
  expect(proxy).toBe(isProxied ? 'http://proxy.test:3128' : undefined);
});

it('takes HTTP_PROXY for an http:// server only', () => {
  const env = { HTTP_PROXY: 'http://proxy.test' };
  expect(proxyFromEnvironment(new URL('http://api.test'), env)).toBe('http://proxy.test');
  expect(proxyFromEnvironment(new URL('https://api.test'), env)).toBeUndefined();
});
