import { planPool } from '../../src/userdata/render.ts';
import { aPlan } from '../support/pools.ts';

/** A pool with some of everything that reaches the kubelet. */
const declare = (bootstrap, overrides) =>
  aPlan([
    {
      bootstrap,
      labels: { 'abc.io/l1': '', tier: 'db', version: '1.10', spot: 'true' },
      taints: [
        { key: 'dedicated', value: 'db', effect: 'NoSchedule' },
        { key: 'abc.io/slow', value: '', effect: 'PreferNoSchedule' },
      ],
      kubelet: {
        maxPods: 50,
        kubeReserved: { memory: '400Mi' },
        systemReserved: {},
        evictionHard: { 'nodefs.available': '1Gi' },
      },
      ...overrides,
    },
  ]);

export const describePool = (bootstrap, overrides) =>
  declare(bootstrap, overrides).pools[0].description;

export function plan(bootstrap, userData, overrides) {
  const { config } = declare(bootstrap, { ...overrides, userData: Buffer.from(userData) });
  return planPool(config, config.pools[0]);
}

export const render = (...args) => plan(...args).userData;
