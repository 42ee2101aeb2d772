import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiError } from '../../../src/cluster/api-error.js';
import { KubeletToken } from '../../../src/cluster/kubelet-token.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => void vi.useRealTimers());

function tokens(...failures: Error[]) {
  let calls = 0;
  const call = () => {
    const failure = failures[calls++];
    return failure ? Promise.reject(failure) : Promise.resolve({ status: { token: `token-${calls}` } });
  };
  return new KubeletToken({ call }, { namespace: 'guard', name: 'reader' });
}

test('all reads share a token, which is renewed half-way through its ten minutes', async () => {
  const source = tokens();
  expect(await Promise.all([source.get(), source.get()])).toEqual(['token-1', 'token-1']);
  vi.advanceTimersByTime(299_000);
  expect(await source.get()).toBe('token-1');
  vi.advanceTimersByTime(1000);
  expect(await source.get()).toBe('token-2');
});

test('a failure is shared for five seconds, so that many nodes do not flood the API server', async () => {
  const source = tokens(new ApiError(500, 'down'));
  await expect(source.get()).rejects.toThrow('cannot get a token for the ServiceAccount guard/reader: down');
  await expect(source.get()).rejects.toThrow('down');
  vi.advanceTimersByTime(5000);
  expect(await source.get()).toBe('token-2');
});
