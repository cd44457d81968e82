import { expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../../src/time/clock.ts';
import { aNode } from '../../support/fake-kubernetes.ts';
import { startRig } from '../../support/fleet-rig.ts';

const buildLabels = (cluster, pool) => ({
  'hcloud-pools/cluster': cluster,
  'hcloud/node-group': pool,
});

it('reports the Nodes whose servers have an earlier cluster name, with one request', async () => {
  const rig = await startRig([{ min: 1 }], { uid: 'this', nodeSync: true });
  const { simulator, kubernetes } = rig;
  const addServer = (name, ...labels) =>
    simulator.servers.add({ name, labels: buildLabels(...labels) });
  const disowned = addServer('disowned', 'old-name', 'workers');
  kubernetes.add(aNode(disowned));
  kubernetes.add(aNode(addServer('of-second-installation', 'gpu', 'gpus')));
  addServer('of-another-cluster', 'staging', 'workers');
  rig.demand.workers = 1;
  const queries = [];
  rig.fetch = (url, init) => {
    queries.push(decodeURIComponent(url));
    return simulator.fetch(url, init);
  };
  const listConditions = () =>
    rig.fleet.report().conditions.filter(({ reason }) => reason === 'DisownedServers');

  await rig.run(2 * HOUR, MINUTE);
  expect(listConditions()).toMatchObject([
    {
      severity: 'warning',
      message: expect.stringMatching(/"old-name" and not "prod".*: disowned \(workers\)$/),
    },
  ]);
  expect(queries.filter((query) => query.includes('!=prod'))).toHaveLength(1);
  kubernetes.remove(disowned.name);
  await rig.run(MINUTE);
  expect(listConditions()).toEqual([]);
});
