import { expect, it } from 'vitest';
import { formatStatus } from '../../src/cli/output/status-table.ts';
import { listNodelessServers } from '../../src/operations/nodeless-servers.ts';
import { MINUTE } from '../../src/time/clock.ts';
import { startRig } from '../support/fleet-rig.ts';

it('status marks the servers that match no Node by providerID or by name', async () => {
  const rig = await startRig([{ max: 3 }]);
  await rig.call('increase', 'workers', 3);
  await rig.idle(MINUTE);
  const report = rig.fleet.report();
  const { servers } = report.pools[0];
  const [renamed, uninitialized, nodeless] = servers;
  const nodesByName = new Map([
    ['custom-name', { providerID: `hcloud://${renamed.id}` }],
    [uninitialized.name, { providerID: '' }],
  ]);
  const nodelessServers = listNodelessServers(servers, nodesByName);
  expect(nodelessServers).toEqual([nodeless.name]);
  const lines = formatStatus({ ...report, nodelessServers }, true).split('\n');
  expect(lines.filter((line) => line.endsWith('not joined'))).toEqual([
    expect.stringContaining(nodeless.name),
  ]);
});
