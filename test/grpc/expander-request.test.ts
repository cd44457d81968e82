import * as fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { readExpansionOptions } from '../../src/grpc/expander-request.ts';
import { MessageStream } from '../../src/grpc/message-stream.ts';
import { expander, kubernetesMessage } from '../../src/grpc/schema.ts';
import { podBytes } from '../support/expander.ts';

const PODS = [podBytes('a', { cpu: '1' }), podBytes('b', { cpu: '2' })];
/** Fields 3 (bytes), 6 (fixed64), 7 (fixed32) and 8 (varint), which a ranking does not read. */
const UNKNOWN_FIELDS = Buffer.from(
  '1a020a00' + '310a0a0a0a0a0a0a0a' + '3d0a0a0a0a' + '40ff01',
  'hex',
);
const REQUEST = Buffer.concat([
  UNKNOWN_FIELDS,
  expander.BestOptions.requestSerialize({
    options: [
      { nodeGroupId: 'old', nodeCount: 300, pod: PODS },
      { nodeGroupId: 'both', nodeCount: 2, pod: PODS, podBytes: PODS },
      { nodeGroupId: 'new', nodeCount: 1, podBytes: PODS.slice(1) },
    ],
  }),
]);

function readInChunks(bytes, chunkLength) {
  async function* splitChunks() {
    for (let offset = 0; offset < bytes.length; offset += chunkLength) {
      yield bytes.subarray(offset, offset + chunkLength);
    }
  }
  return readExpansionOptions(new MessageStream(splitChunks()), REQUEST.length);
}

it('reads the same options wherever the chunks end', async () => {
  const a = { uid: 'a', requests: { cpu: 1010 } };
  const b = { uid: 'b', requests: { cpu: 2010 } };
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: REQUEST.length }), async (chunkLength) => {
      expect(await readInChunks(REQUEST, chunkLength)).toMatchObject([
        { groupId: 'old', nodeCount: 300, pods: [a, b] },
        { groupId: 'both', nodeCount: 2, pods: [a, b] },
        { groupId: 'new', nodeCount: 1, pods: [b] },
      ]);
    }),
    { examples: [[1]], numRuns: 30 },
  );
});

it('rejects a request that is truncated at any byte', async () => {
  await fc.assert(
    fc.asyncProperty(fc.nat(REQUEST.length - 1), async (length) => {
      await expect(readInChunks(REQUEST.subarray(0, length), 1000)).rejects.toThrow('truncated');
    }),
  );
});

it('decodes a pod once, however many options have it', async () => {
  using deserialize = vi.spyOn(kubernetesMessage('Pod'), 'deserialize');
  await readInChunks(REQUEST, 1000);
  expect(deserialize).toHaveBeenCalledTimes(PODS.length);
});
