import { status } from '@grpc/grpc-js';
import { describe, expect, it, vi } from 'vitest';
import { FleetError } from '../../src/fleet/errors.ts';
import { cloudProvider } from '../../src/grpc/schema.ts';
import { gate, NODE, serve } from './harness.ts';

const PERIOD = { startTimestamp: { seconds: 0 }, endTimestamp: { seconds: 3600 } };
/** Valid for every method, since a client sends only the fields that the method has. */
const REQUEST = {
  id: 'workers',
  delta: 1,
  node: NODE,
  nodes: [NODE],
  pod: { spec: {} },
  ...PERIOD,
};
const METHODS = Object.keys(cloudProvider);

const throwing = (error) => () => {
  throw error;
};
const outcomeOf = (call) =>
  call.then(
    () => 'OK',
    (error) => status[error.code],
  );
const calledMethods = (scaler) =>
  Object.keys(scaler).filter((name) => scaler[name].mock.calls.length > 0);

describe("the wait for the fleet's state", () => {
  it('comes before each of the 15 methods whose answer depends on it', async () => {
    const { client, scaler } = await serve();
    const unhindered = [];
    for (const method of METHODS) {
      scaler.beginCall.mockClear();
      await client[method](REQUEST);
      if (scaler.beginCall.mock.calls.length === 0) unhindered.push(method);
    }
    expect(METHODS).toHaveLength(15);
    expect(unhindered).toEqual(['Cleanup', 'GPULabel', 'GetAvailableGPUTypes']);
  });

  it('leaves only the GPU questions and Cleanup answered while the state is unknown', async () => {
    const { client, scaler } = await serve({
      beginCall: () => Promise.reject(new FleetError('unavailable', 'no listing yet')),
    });
    const answered = ['Cleanup', 'GPULabel', 'GetAvailableGPUTypes'];
    for (const method of METHODS) {
      const expected = answered.includes(method) ? 'OK' : 'UNAVAILABLE';
      expect(await outcomeOf(client[method](REQUEST)), method).toBe(expected);
    }
    expect(calledMethods(scaler)).toEqual(['beginCall', 'end']);
  });

  it.each(['NodeGroupIncreaseSize', 'NodeGroupDeleteNodes'])(
    'does not act on a %s whose caller hung up meanwhile',
    async (method) => {
      const listing = gate();
      const { client, scaler, calls } = await serve({ beginCall: () => listing.opened });
      const caller = new AbortController();
      const call = outcomeOf(client[method](REQUEST, { signal: caller.signal }));
      await listing.reachedBy(scaler.beginCall);
      caller.abort();
      expect(await call).toBe('CANCELLED');
      // After two round trips on the same connection, the server has seen the cancellation.
      await client.Cleanup();
      await client.Cleanup();
      listing.open();
      await vi.waitFor(() => expect(calls.at(-1)).toMatchObject({ method, status: 'CANCELLED' }));
      expect(calledMethods(scaler)).toEqual(['beginCall', 'end']);
    },
  );

  it('does not act on a call whose deadline passed while the process was busy', async () => {
    const { client, scaler, calls } = await serve({
      // No timer fires, so the deadline has passed and nothing has cancelled the call yet.
      beginCall: async () => vi.setSystemTime(Date.now() + 120_000),
    });
    await outcomeOf(client.NodeGroupIncreaseSize(REQUEST, { deadline: Date.now() + 60_000 }));
    vi.useRealTimers();
    expect(calls).toMatchObject([{ status: 'CANCELLED' }]);
    expect(scaler.increase).not.toHaveBeenCalled();
  });
});

describe('status codes', () => {
  it.each([
    ['unavailable', 'UNAVAILABLE'],
    ['notFound', 'NOT_FOUND'],
    ['invalid', 'INVALID_ARGUMENT'],
    ['refused', 'FAILED_PRECONDITION'],
  ])('a request that is %s is answered %s, with the reason', async (reason, name) => {
    const details = 'no group "größe" at 100%';
    const { client, calls } = await serve({ increase: throwing(new FleetError(reason, details)) });
    await expect(client.NodeGroupIncreaseSize(REQUEST)).rejects.toMatchObject({
      code: status[name],
      details,
    });
    expect(calls).toEqual([
      { method: 'NodeGroupIncreaseSize', status: name, seconds: expect.any(Number) },
    ]);
  });

  it('any other error is INTERNAL, and its text goes to the log alone', async () => {
    const { client, logs } = await serve({ refresh: () => Promise.reject(new TypeError('a bug')) });
    const error = await client.Refresh().catch((error) => error);
    expect(error.code).toBe(status.INTERNAL);
    expect(error.details).not.toContain('a bug');
    expect(logs).toMatchObject([{ level: 50, method: 'Refresh', err: { message: 'a bug' } }]);
    expect(await outcomeOf(client.NodeGroups())).toBe('OK');
  });

  it.each(['NodeGroupForNode', 'PricingNodePrice'])('%s needs a node', async (method) => {
    const { client } = await serve();
    expect(await outcomeOf(client[method](PERIOD))).toBe('INVALID_ARGUMENT');
  });
});

describe('options', () => {
  it('are UNIMPLEMENTED for a group that has none', async () => {
    const { client } = await serve({ options: () => undefined });
    expect(await outcomeOf(client.NodeGroupGetOptions(REQUEST))).toBe('UNIMPLEMENTED');
  });

  it.each([undefined, {}])('never lack a duration, with %o as the defaults', async (defaults) => {
    const { client } = await serve();
    const reply = await client.NodeGroupGetOptions({ id: 'workers', defaults });
    expect(reply.nodeGroupAutoscalingOptions).toMatchObject({
      scaleDownUnneededTime: { duration: 600e9 },
      scaleDownUnreadyTime: { duration: 1200e9 },
      MaxNodeProvisionTime: { duration: 900e9 },
      scaleDownUnneededDuration: { seconds: 600 },
      scaleDownUnreadyDuration: { seconds: 1200 },
      MaxNodeProvisionDuration: { seconds: 900 },
    });
  });

  it("keep Go's longest duration, which people use for never, from turning negative", async () => {
    const { client } = await serve();
    const defaults = { scaleDownUnneededTime: { duration: '9223372036854775807' } };
    const reply = await client.NodeGroupGetOptions({ id: 'workers', defaults });
    expect(reply.nodeGroupAutoscalingOptions.scaleDownUnneededTime.duration).toBeGreaterThan(9e18);
  });
});

describe('a group of 5,000 servers', () => {
  const nodes = Array.from({ length: 5000 }, (_, i) => ({
    name: `workers-${i}`,
    providerID: `hcloud://${i}`,
  }));

  it('is deleted in one call, with 4 KB of annotations on each Node', async () => {
    const { client, scaler } = await serve();
    const annotations = { args: 'x'.repeat(4096) };
    await client.NodeGroupDeleteNodes({
      id: 'workers',
      nodes: nodes.map((node) => ({ ...node, annotations })),
    });
    expect(scaler.deleteNodes).toHaveBeenCalledWith('workers', nodes);
  });

  it("is listed within a client's default size limit, even when all have failed", async () => {
    const error = { code: 'sold_out', message: 'x'.repeat(500), outOfResources: true };
    const { client } = await serve({
      instances: () => nodes.map((node) => ({ id: node.providerID, state: 'creating', error })),
    });
    expect((await client.NodeGroupNodes({ id: 'workers' })).instances).toHaveLength(5000);
  });
});
