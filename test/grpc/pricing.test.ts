import { status } from '@grpc/grpc-js';
import { describe, expect, it } from 'vitest';
import { serve } from './harness.ts';

const PERIOD = { startTimestamp: { seconds: 100 }, endTimestamp: { seconds: 160 } };
const MIB = 1024 ** 2;

const quantities = (amounts) =>
  Object.fromEntries(Object.entries(amounts).map(([name, string]) => [name, { string }]));
const asks = (amounts) => ({ resources: { requests: quantities(amounts) } });
const sidecar = (amounts) => ({ ...asks(amounts), restartPolicy: 'Always' });

describe("a pod's requests", () => {
  it.each([
    ['are nothing when it asks for nothing', { containers: [{}] }, { cpu: 0, memory: 0, pods: 1 }],
    [
      'add up over its containers, whatever else they ask for',
      {
        containers: [
          asks({ cpu: '1.5', memory: '1Gi', 'nvidia.com/gpu': '1' }),
          asks({ cpu: '250m', memory: '129e6', 'ephemeral-storage': '2M' }),
        ],
      },
      { cpu: 1750, memory: 1024 * MIB + 129e6, 'ephemeral-storage': 2e6 },
    ],
    [
      'are those of the largest init container where that is more, resource by resource',
      {
        containers: [asks({ cpu: '1', memory: '100Mi' })],
        initContainers: [asks({ cpu: '2', memory: '10Mi' }), asks({ cpu: '3' })],
      },
      { cpu: 3000, memory: 100 * MIB },
    ],
    [
      'count a sidecar beside the containers, and beside the init containers after it',
      {
        containers: [asks({ cpu: '1', memory: '100Mi' })],
        initContainers: [
          asks({ cpu: '5' }),
          sidecar({ cpu: '2', memory: '10Mi' }),
          asks({ cpu: '4' }),
          sidecar({ cpu: '1', memory: '10Mi' }),
        ],
      },
      { cpu: 6000, memory: 120 * MIB },
    ],
    [
      "are the pod's own where it has them, and include the overhead",
      {
        ...asks({ cpu: '2' }),
        containers: [asks({ cpu: '1', memory: '100Mi' })],
        overhead: quantities({ cpu: '250m', memory: '20Mi' }),
      },
      { cpu: 2250, memory: 120 * MIB },
    ],
  ])('%s', async (_behaviour, spec, requests) => {
    const { client, scaler } = await serve();
    await client.PricingPodPrice({ pod: { spec }, ...PERIOD });
    expect(scaler.podPrice.mock.calls).toMatchObject([[requests, 60_000]]);
  });
});

describe('a price is refused', () => {
  const pod = { spec: {} };

  it.each([
    ['without a period', { pod }, 'startTimestamp and endTimestamp'],
    [
      'for a period that runs backwards',
      { pod, ...PERIOD, endTimestamp: { seconds: 1 } },
      'ends before',
    ],
    ['without a pod', PERIOD, 'no spec'],
    [
      'for bytes that are no pod',
      { pod_bytes: Buffer.from([0x12, 0x7f]), ...PERIOD },
      'cannot read the pod',
    ],
    [
      'for a request that is no quantity',
      { pod: { spec: { containers: [asks({ cpu: 'plenty' })] } }, ...PERIOD },
      'cannot read the pod',
    ],
  ])('%s', async (_case, request, reason) => {
    const { client } = await serve();
    await expect(client.PricingPodPrice(request)).rejects.toMatchObject({
      code: status.INVALID_ARGUMENT,
      details: expect.stringContaining(reason),
    });
  });
});
