import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { runCli, writeConfig } from './cli.ts';

export const TOKEN = 'operator-token-0123456789abcdef';
const DEFAULTS = {
  serverType: 'cx23',
  location: 'fsn1',
  image: 'ubuntu-24.04',
  bootstrap: 'custom',
  userDataFile: 'join.sh',
  sshKeys: ['admin'],
  max: 5,
};

/** The labels of a server or a placement group of cluster `prod`. */
export const labelsOf = (pool, uid = undefined) => ({
  'hcloud-pools/cluster': 'prod',
  'hcloud/node-group': pool,
  ...(uid && { 'hcloud-pools/cluster-uid': uid }),
});

/** For one test: a simulated project, a config for cluster `prod`, and the built CLI on both. */
export async function startOperator(pools = { web: {}, db: {} }, env = {}) {
  const simulator = new Simulator({ createTime: 0, token: TOKEN });
  const { endpoint, close } = await serveSimulator(simulator);
  onTestFinished(close);
  const config = writeConfig(stringify({ cluster: 'prod', defaults: DEFAULTS, pools }), {
    'join.sh': '#!/bin/sh\n. /etc/hcloud-pools/pool.env\necho join\n',
  });
  return {
    simulator,
    servers: simulator.servers,
    project: simulator.project,
    config,
    endpoint,
    run: (...args) =>
      runCli([...args.map(String), '--config', config], {
        env: { HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: TOKEN, ...env },
      }),
    names: () => simulator.servers.all().map(({ name }) => name),
    writes: () => simulator.requests.filter(({ route }) => !route.startsWith('GET')),
  };
}
