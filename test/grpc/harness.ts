import { pino } from 'pino';
import { expect, onTestFinished, vi } from 'vitest';
import { startGrpcServer } from '../../src/grpc/server.ts';
import { connect } from '../support/grpc-client.ts';

const GROUP = { id: 'workers', minSize: 1, maxSize: 10, debug: 'cx23 in fsn1' };
export const NODE = { name: 'workers-1', providerID: 'hcloud://1' };

const GIB = 1024 ** 3;
const TEMPLATE = {
  name: 'workers-template',
  labels: { 'abc.io/l1': '', tier: 'gold' },
  taints: [{ key: 'dedicated', value: 'db', effect: 'NoSchedule' }],
  capacity: { cpu: 2000, memory: 4 * GIB, 'ephemeral-storage': 40 * GIB, pods: 110 },
  allocatable: { cpu: 1900, memory: 3 * GIB, 'ephemeral-storage': 36 * GIB, pods: 110 },
  declaredFeatures: ['FeatureA', 'FeatureB'],
};

/** A connection and its calls, with fixed answers, which records how it was called. */
function aScaler(overrides) {
  const methods = {
    beginCall: async () => {},
    end() {},
    refresh: async () => {},
    groups: () => [GROUP],
    groupOf: (node) => (node.providerID === NODE.providerID ? GROUP : undefined),
    targetSize: () => 3,
    instances: () => [],
    template: () => TEMPLATE,
    options: (_id, defaults) => defaults,
    increase() {},
    decreaseTarget() {},
    deleteNodes() {},
    nodePrice: () => 0.25,
    podPrice: () => 0.125,
    ...overrides,
  };
  return Object.fromEntries(Object.entries(methods).map(([name, method]) => [name, vi.fn(method)]));
}

/** Starts a server over such a scaler, for the length of the running test. */
export async function serve(scalerOverrides = {}, options = {}) {
  const scaler = aScaler(scalerOverrides);
  const logs = [];
  const calls = [];
  const server = await startGrpcServer({
    connect: () => ({ beginCall: () => scaler.beginCall().then(() => scaler), end: scaler.end }),
    listen: '127.0.0.1:0',
    log: pino({}, { write: (line) => logs.push(JSON.parse(line)) }),
    onCall: (method, status, seconds) => calls.push({ method, status, seconds }),
    ...options,
  });
  const client = connect(server.address);
  onTestFinished(async () => {
    client.close();
    await server.close(0);
  });
  return { server, scaler, client, logs, calls };
}

/** Holds up a method of the scaler, which returns `opened`, until the test calls `open`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  const reachedBy = (method) => vi.waitFor(() => expect(method).toHaveBeenCalled(), 30_000);
  return { opened, open, reachedBy };
}
