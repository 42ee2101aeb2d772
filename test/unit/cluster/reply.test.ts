import { expect, it } from 'vitest';
import { parseObject } from '../../../src/cluster/reply.js';

it('the error for a damaged reply quotes none of it', () => {
  expect(() => parseObject('{"name":"PASSWORD","value":hunter2"}')).toThrow(/^the reply is not valid JSON$/);
});
