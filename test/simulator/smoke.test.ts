import { describe, expect, it } from 'vitest';
import { TOKEN, startOperator } from '../support/operator.ts';
import { startProgram } from '../support/programs.ts';
import { isolatedEnv } from '../support/provider.ts';

const AGREED = { HCLOUD_POOLS_LIVE: 'buy-a-server' };

function startSmokeTest(endpoint, env) {
  return startProgram(process.execPath, ['test/live/smoke.ts'], {
    env: isolatedEnv({ HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: TOKEN, ...env }),
  });
}

describe('the live smoke test, on the simulator', () => {
  it('sends nothing unless it was agreed to', async () => {
    const { endpoint, simulator } = await startOperator();
    const smoke = startSmokeTest(endpoint, {});
    expect(await smoke.exited).toBe(1);
    expect(smoke.logs()).toContain('HCLOUD_POOLS_LIVE');
    expect(simulator.count()).toBe(0);
  });

  it('buys and rebuilds one server, and leaves only what was there', async () => {
    const { endpoint, servers, project, names } = await startOperator();
    servers.add({ name: 'bystander' });
    const smoke = startSmokeTest(endpoint, AGREED);
    expect(await smoke.exited, smoke.logs()).toBe(0);
    expect(servers.ledger().map(({ rebuildCount }) => rebuildCount)).toEqual([0, 1]);
    expect([names(), project.placementGroups]).toEqual([['bystander'], []]);
  });

  it('cleans up when it is interrupted while the server is built', async () => {
    const { endpoint, servers, project, names } = await startOperator();
    servers.createTime = 2000;
    const smoke = startSmokeTest(endpoint, AGREED);
    await smoke.waitFor('a server', () => names().length > 0);
    await smoke.stop('SIGINT');
    expect(await smoke.exited).toBe(1);
    expect([names(), project.placementGroups]).toEqual([[], []]);
  });
});
