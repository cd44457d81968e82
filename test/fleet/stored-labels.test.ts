import { expect, it } from 'vitest';
import {
  adoptedLabels,
  launchLabels,
  readStored,
  revisionOf,
  withCandidate,
  withFallback,
} from '../../src/fleet/stored-labels.ts';
import { aPlan } from '../support/pools.ts';

const owner = { cluster: 'prod', uid: 'u-1' };

// Servers in the field carry these. A change here outdates or orphans them, and needs a migration.
it('writes and reads the released format', () => {
  const [plan] = aPlan([
    {
      labels: { b: '2', a: '' },
      nodeLabels: { env: 'prod' },
      taints: [{ key: 'dedicated', value: 'db', effect: 'NoSchedule' }],
      kubelet: {
        maxPods: 50,
        kubeReserved: { memory: '300Mi' },
        systemReserved: {},
        evictionHard: {},
      },
    },
  ]).pools;
  const attachment = { network: 7, subnet: '10.0.1.0/24' };
  const labels = launchLabels(owner, plan, revisionOf(plan.pool), attachment);
  expect(labels).toMatchInlineSnapshot(`
    {
      "a": "",
      "b": "2",
      "hcloud-pools/attach": "7_10.0.1.0_24",
      "hcloud-pools/cluster": "prod",
      "hcloud-pools/cluster-uid": "u-1",
      "hcloud-pools/masked-user-data": "9e2d89eef5ad",
      "hcloud-pools/networking": "33710388db47",
      "hcloud-pools/shape": "b1cfba25158d",
      "hcloud-pools/user-data": "9e2d89eef5ad",
      "hcloud/node-group": "workers",
    }
  `);
  expect(readStored(labels)).toEqual({
    pool: 'workers',
    uid: 'u-1',
    attachment,
    replacesDeadNode: false,
    ...revisionOf(plan.pool),
  });
  expect(adoptedLabels(owner, 'workers', { own: 'x' })).toMatchInlineSnapshot(`
    {
      "hcloud-pools/cluster": "prod",
      "hcloud-pools/cluster-uid": "u-1",
      "hcloud-pools/shape": "adopted",
      "hcloud/node-group": "workers",
      "own": "x",
    }
  `);
});

it("writes and reads a replacement's labels", () => {
  const stored = { shape: 'b1cfba25158d', userData: '9e2d89eef5ad', networking: '33710388db47' };
  const candidate = { server: { id: 41, image: { id: 7 } }, stored, dead: {} };
  const labels = {
    'hcloud-pools/replaces': '41',
    'hcloud-pools/replaced-launch': '39a1312b53cf',
    'hcloud-pools/replaced-dead': 'true',
    'hcloud-pools/fallback': 'false',
  };
  expect(withFallback(withCandidate({}, candidate), false)).toEqual(labels);
  expect(readStored(labels)).toMatchObject({
    replaces: 41,
    replacedLaunch: '39a1312b53cf',
    replacesDeadNode: true,
    isFallback: false,
  });
});

it('gives the same shape whatever the order of labels and taints', () => {
  const taints = ['a', 'b'].map((key) => ({ key, value: '', effect: 'NoSchedule' }));
  const [one, other] = aPlan([
    { labels: { a: '1', b: '2' }, taints },
    { labels: { b: '2' }, nodeLabels: { a: '1' }, taints: taints.toReversed() },
  ]).config.pools;
  expect(revisionOf(one)).toEqual(revisionOf(other));
});
