import { expect, it } from 'vitest';
import { startServing } from '../../support/serving.ts';

const POOLS = {
  db: { serverType: ['ccx23', 'cpx32'], bootstrap: 'k3s', taints: ['dedicated=db:NoSchedule'] },
  large: { serverType: 'ccx33' },
  small: { serverType: 'ccx13' },
  private: { serverType: 'cx33', network: 'k8s', publicIPv4: false, publicIPv6: false },
};
const [DEDICATED, SHARED] = ['db/ccx23/fsn1', 'db/cpx32/fsn1'];

async function refuse(group, quota) {
  const serving = await startServing(POOLS, ({ servers }) => Object.assign(servers, quota));
  await serving.increase(group);
  await serving.loopUntil('the refusal', () => /limit_exceeded/.test(serving.provider.logs()));
  await serving.call('Refresh');
  return serving;
}

it.each([
  [{ dedicatedCoreQuota: 2 }, DEDICATED, [SHARED, 'private', 'small']],
  [{ sharedCoreQuota: 0 }, SHARED, [DEDICATED, 'large', 'small']],
  [{ primaryIpQuota: 0 }, DEDICATED, ['private']],
  [{ quota: 0 }, DEDICATED, []],
])('%o, met by %s, leaves open only %j', async (quota, group, open) => {
  const serving = await refuse(group, quota);
  expect((await serving.openGroups()).sort()).toEqual(open);
  expect(serving.simulator.count('POST /servers')).toBe(1);
});

it('names the limit readably, and moves the minimum to the next offering at once', async () => {
  const serving = await startServing({ db: { ...POOLS.db, min: 2 } }, ({ servers }) => {
    servers.dedicatedCoreQuota = 0;
  });
  await serving.increase(DEDICATED, 2);
  await serving.loopUntil('the minimum to move', async () =>
    (await serving.call('NodeGroups')).nodeGroups.some((g) => g.id === SHARED && g.minSize === 2),
  );
  await serving.increase(SHARED, 2);
  await serving.loopUntil('two servers', () => serving.names().length === 2);
  expect(serving.servers.all()[0].userData).toContain('dedicated');
  expect(serving.provider.logs()).toContain('dedicated core limit exceeded [dedicated_core_limit]');
  expect(serving.provider.logs()).not.toContain('cannot grow');
});

it('closes only the refused offering for a limit without a name', async () => {
  const serving = await startServing(POOLS, ({ simulator }) =>
    simulator.faults.failNext('POST /servers', { error: 'resource_limit_exceeded' }),
  );
  await serving.increase(DEDICATED);
  await serving.loopUntil('the refusal', () => /limit_exceeded/.test(serving.provider.logs()));
  await serving.call('Refresh');
  expect((await serving.openGroups()).sort()).toEqual([SHARED, 'large', 'private', 'small']);
});
