import { Client, credentials } from '@grpc/grpc-js';
import protobuf from 'protobufjs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { NODE, serve } from './harness.ts';

// These tests know field numbers alone, and nothing of proto/, so a slip there cannot hide itself.

const tag = (number, wireType) => protobuf.Writer.create().uint32((number << 3) | wireType);
const int = (number, value) => tag(number, 0).int64(value).finish();
const double = (number, value) => tag(number, 1).double(value).finish();
const text = (number, value) => tag(number, 2).string(value).finish();
const message = (number, ...fields) => tag(number, 2).bytes(Buffer.concat(fields)).finish();

/** The values at a path of field numbers. */
function read(bytes, number, ...deeper) {
  const values = [];
  for (const reader = protobuf.Reader.create(bytes); reader.pos < reader.len;) {
    const key = reader.uint32();
    const type = ['int64', 'double', 'bytes'][key & 7];
    const value = reader[type]();
    if (key >>> 3 === number) values.push(type === 'int64' ? value.toNumber() : value);
  }
  return deeper.length > 0 ? values.flatMap((value) => read(value, ...deeper)) : values;
}
const texts = (...path) => read(...path).map(String);
const mapOf = (entries, ...toText) =>
  Object.fromEntries(entries.map((entry) => [texts(entry, 1), texts(entry, 2, ...toText)[0]]));

async function serveBytes(scalerOverrides) {
  const { server, scaler } = await serve(scalerOverrides);
  const client = new Client(server.address, credentials.createInsecure());
  onTestFinished(() => client.close());
  const asIs = (bytes) => bytes;
  const call = (method, ...fields) =>
    new Promise((resolve, reject) => {
      const path = `/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/${method}`;
      client.makeUnaryRequest(path, asIs, asIs, Buffer.concat(fields), (error, reply) =>
        error ? reject(error) : resolve(reply),
      );
    });
  return { call, scaler };
}

const node = (number) =>
  message(
    number,
    text(1, NODE.providerID),
    text(2, NODE.name),
    message(3, text(1, 'tier'), text(2, 'gold')),
    message(4, text(1, 'an-annotation'), text(2, 'x')),
  );

describe('every autoscaler', () => {
  it('reads groups, sizes and the GPU answers', async () => {
    const { call, scaler } = await serveBytes();
    const [group] = read(await call('NodeGroups'), 1);
    expect([texts(group, 1), read(group, 2), read(group, 3), texts(group, 4)].flat()).toEqual([
      'workers',
      1,
      10,
      'cx23 in fsn1',
    ]);
    expect(read(await call('NodeGroupForNode', node(1)), 1)).toEqual([group]);
    expect(scaler.groupOf).toHaveBeenCalledWith(expect.objectContaining(NODE));
    expect(read(await call('NodeGroupTargetSize', text(1, 'workers')), 1)).toEqual([3]);
    expect(scaler.targetSize).toHaveBeenCalledWith('workers');
    expect(texts(await call('GPULabel'), 1)).toEqual(['hcloud/gpu-node']);
    expect(await call('GetAvailableGPUTypes')).toHaveLength(0);
  });

  it("reads an empty group id for a Node that isn't ours", async () => {
    const { call } = await serveBytes();
    const reply = await call('NodeGroupForNode', message(1, text(1, 'hrobot://7')));
    expect(texts(reply, 1, 1).join('')).toBe('');
  });

  it('reads instances with their states and errors', async () => {
    const failed = (id, code, outOfResources) => ({
      id,
      state: 'creating',
      error: { code, message: `${code}!`, outOfResources },
    });
    const { call, scaler } = await serveBytes({
      instances: () => [
        { id: 'a', state: 'running' },
        { id: 'b', state: 'deleting' },
        failed('c', 'sold_out', true),
        failed('d', 'config', false),
      ],
    });
    const reply = await call('NodeGroupNodes', text(1, 'workers'));
    expect(scaler.instances).toHaveBeenCalledWith('workers');
    expect(texts(reply, 1, 1)).toEqual(['a', 'b', 'c', 'd']);
    expect(read(reply, 1, 2, 1)).toEqual([1, 3, 2, 2]);
    expect(read(reply, 1, 2, 2)).toHaveLength(2);
    expect(texts(reply, 1, 2, 2, 1)).toEqual(['sold_out', 'config']);
    expect(texts(reply, 1, 2, 2, 2)).toEqual(['sold_out!', 'config!']);
    expect(read(reply, 1, 2, 2, 3)).toEqual([1, 99]);
  });

  it('refreshes, grows, shrinks, deletes and cleans up', async () => {
    const { call, scaler } = await serveBytes();
    await call('Refresh');
    await call('NodeGroupIncreaseSize', int(1, 4), text(2, 'workers'));
    await call('NodeGroupDecreaseTargetSize', int(1, -2), text(2, 'workers'));
    await call('NodeGroupDeleteNodes', node(1), node(1), text(2, 'workers'));
    await call('Cleanup');
    expect(scaler.refresh).toHaveBeenCalledOnce();
    expect(scaler.increase.mock.calls).toEqual([['workers', 4]]);
    expect(scaler.decreaseTarget.mock.calls).toEqual([['workers', -2]]);
    expect(scaler.deleteNodes.mock.calls).toMatchObject([['workers', [NODE, NODE]]]);
    expect(scaler.end).toHaveBeenCalledOnce();
  });
});

const OLD = {
  name: 'an autoscaler up to 1.34.1',
  version: '<=1.34',
  template: 1,
  durations: [3, 4, 5],
  duration: (number, ms) => message(number, int(1, ms * 1e6)),
  millisecondsIn: (bytes) => read(bytes, 1)[0] / 1e6,
  nodePeriod: [2, 3],
  pod: 1,
  podPeriod: [2, 3],
};
const NEW = {
  name: 'an autoscaler from 1.35',
  version: '1.35-1.36',
  template: 2,
  durations: [8, 9, 10],
  duration: (number, ms) => message(number, int(1, Math.floor(ms / 1e3)), int(2, (ms % 1e3) * 1e6)),
  millisecondsIn: (bytes) => read(bytes, 1)[0] * 1e3 + read(bytes, 2)[0] / 1e6,
  nodePeriod: [4, 5],
  pod: 4,
  podPeriod: [5, 6],
};

describe('NodeGroupGetOptions', () => {
  const encodeDurations = ({ durations, duration }) =>
    durations.map((number) => duration(number, 1000));

  it.each([
    ['<=1.34', [...encodeDurations(OLD), ...encodeDurations(NEW)]],
    ['>=1.37', [...encodeDurations(NEW), message(11)]],
  ])('detects version %s by the fields of the defaults', async (expectedVersion, fields) => {
    const { call, scaler } = await serveBytes();
    await call('NodeGroupGetOptions', text(1, 'workers'), message(2, ...fields));
    expect(scaler.options).toHaveBeenCalledWith('workers', expect.anything(), expectedVersion);
  });

  it('echoes maxNodeStartupDuration and allowNonAtomicScaleUpToMax', async () => {
    const { call } = await serveBytes();
    const defaults = message(2, ...encodeDurations(NEW), NEW.duration(11, 420_500), int(12, 1));
    const [options] = read(await call('NodeGroupGetOptions', text(1, 'workers'), defaults), 1);
    expect(read(options, 11).map(NEW.millisecondsIn)).toEqual([420_500]);
    expect(read(options, 12)).toEqual([1]);
  });
});

describe.each([OLD, NEW])('$name', (generation) => {
  it('reads a Ready template with its labels, taints and resources', async () => {
    const { call, scaler } = await serveBytes();
    const reply = await call('NodeGroupTemplateNodeInfo', text(1, 'workers'));
    const [template] = read(reply, generation.template);
    expect(scaler.template).toHaveBeenCalledWith('workers');
    expect(texts(template, 1, 1)).toEqual(['workers-template']);
    expect(mapOf(read(template, 1, 11))).toEqual({ 'abc.io/l1': '', tier: 'gold' });
    expect([1, 2, 3].flatMap((field) => texts(template, 2, 5, field))).toEqual([
      'dedicated',
      'db',
      'NoSchedule',
    ]);
    expect(mapOf(read(template, 3, 1), 1)).toEqual({
      cpu: '2',
      memory: '4194304Ki',
      'ephemeral-storage': '41943040Ki',
      pods: '110',
    });
    expect(mapOf(read(template, 3, 2), 1)).toMatchObject({ cpu: '1900m', memory: '3145728Ki' });
    expect([1, 2].flatMap((field) => texts(template, 3, 4, field))).toEqual(['Ready', 'True']);
    expect(texts(template, 3, 14)).toEqual(['FeatureA', 'FeatureB']);
  });

  it("gets its defaults back with the pool's overrides, in both generations' fields", async () => {
    const { call, scaler } = await serveBytes({
      options: (_id, defaults) => ({ ...defaults, scaleDownUnneededTime: 90_500 }),
    });
    const sent = [600_000, 0, 1_500_250];
    const defaults = message(
      2,
      double(1, 0.5),
      double(2, 0.75),
      int(7, 1),
      ...generation.durations.map((number, i) => generation.duration(number, sent[i])),
    );
    const [options] = read(await call('NodeGroupGetOptions', text(1, 'workers'), defaults), 1);
    expect(scaler.options).toHaveBeenCalledWith(
      'workers',
      {
        scaleDownUtilizationThreshold: 0.5,
        scaleDownGpuUtilizationThreshold: 0.75,
        scaleDownUnneededTime: 600_000,
        scaleDownUnreadyTime: 0,
        maxNodeProvisionTime: 1_500_250,
        zeroOrMaxNodeScaling: false,
        ignoreDaemonSetsUtilization: true,
      },
      generation.version,
    );
    expect([1, 2, 6, 7].map((number) => read(options, number)[0] ?? 0)).toEqual([0.5, 0.75, 0, 1]);
    for (const { durations, millisecondsIn } of [OLD, NEW]) {
      const received = durations.flatMap((number) => read(options, number)).map(millisecondsIn);
      expect(received).toEqual([90_500, 0, 1_500_250]);
    }
  });

  const anHourAndABit = ([start, end]) => [
    message(start, int(1, 1_800_000_000), int(2, 0)),
    message(end, int(1, 1_800_003_600), int(2, 500_000_000)),
  ];

  it('prices a Node by its labels', async () => {
    const { call, scaler } = await serveBytes();
    const reply = await call('PricingNodePrice', node(1), ...anHourAndABit(generation.nodePeriod));
    expect(read(reply, 1)).toEqual([0.25]);
    expect(scaler.nodePrice.mock.calls).toMatchObject([
      [{ ...NODE, labels: { tier: 'gold' } }, 3_600_500],
    ]);
  });

  it('prices a pod by its requests', async () => {
    const { call, scaler } = await serveBytes();
    const amount = (number, name, quantity) =>
      message(number, text(1, name), message(2, text(1, quantity)));
    const limitAndRequest = message(8, amount(1, 'cpu', '9'), amount(2, 'cpu', '100m'));
    const spec = message(
      2,
      message(2, text(1, 'app'), text(2, 'an-image'), limitAndRequest),
      message(20, text(1, 'sidecar'), limitAndRequest, text(24, 'Always')),
      amount(32, 'cpu', '10m'),
      message(40, amount(2, 'memory', '1Ki')),
    );
    const pod = message(generation.pod, message(1, text(1, 'a-pod')), spec);
    const reply = await call('PricingPodPrice', pod, ...anHourAndABit(generation.podPeriod));
    expect(read(reply, 1)).toEqual([0.125]);
    expect(scaler.podPrice.mock.calls).toEqual([
      [{ cpu: 210, memory: 1024, 'ephemeral-storage': 0, pods: 1 }, 3_600_500],
    ]);
  });
});
