// The real `serve` against a real API server: from a Node's registration to its restricted label.
// Run after `npm run build`, with etcd and kube-apiserver on PATH: node bench/node-sync.ts [NODES…]
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { formatTable } from '../src/cli/output/table.ts';
import { Simulator } from '../src/simulator/simulator.ts';
import { startControlPlane } from '../test/support/control-plane.ts';
import { waitFor } from '../test/support/programs.ts';
import { MAIN, isolatedEnv } from '../test/support/provider.ts';
import { registrationIn } from '../test/support/read-user-data.ts';
import { createAccount, startSyncedProvider } from '../test/support/synced-provider.ts';
import { millisecondsOf } from './figure.ts';
import { reportedNode } from './reported-node.ts';

const NODES = '/api/v1/nodes';
const ROLE = 'node-role.kubernetes.io/worker';
const REGISTRATIONS = 30;
const SCAN_INTERVAL = 10_000;
const id = 'workers';

/** One server is bought, and the others are copies of it. */
async function seedServers(options, count: number) {
  const { servers } = options.simulator;
  const provider = await startSyncedProvider(options);
  await provider.keepCalling();
  await provider.client.NodeGroupIncreaseSize({ id, delta: 1 });
  const { labels, userData } = await waitFor('a server', () => servers.all()[0]);
  await provider.stop();
  for (let i = 1; i < count; i++) servers.add({ labels, userData });
  return { servers: servers.all(), registration: registrationIn(userData) };
}

async function measure(controlPlane, size: number): Promise<Record<string, string>> {
  const { request } = controlPlane;
  const account = await createAccount(controlPlane, 'provider');
  await account.grant();
  const options = {
    simulator: new Simulator({ createTime: 0, actionTime: 0 }),
    kubeconfig: account.kubeconfig,
    pool: { max: 10_000, labels: [ROLE], keepPaidHour: true },
  };
  const { servers, registration } = await seedServers(options, size + REGISTRATIONS);
  const register = (server) => request('POST', NODES, reportedNode(server, registration));
  const labelled = (server) =>
    waitFor(
      `the label on ${server.name}`,
      async () => ROLE in (await request('GET', `${NODES}/${server.name}`)).metadata.labels,
      { interval: 5, timeout: 600_000 },
    );
  const existing = servers.slice(0, size);
  await pLimit(8).map(existing, (server) => register(server));

  let provider;
  const ready = await millisecondsOf(async () => (provider = await startSyncedProvider(options)));
  try {
    await provider.keepCalling(SCAN_INTERVAL);
    const catchUp = await millisecondsOf(async () => {
      for (const server of existing.toReversed()) await labelled(server);
    });
    const latencies = [];
    for (const server of servers.slice(size)) {
      latencies.push(await millisecondsOf(() => register(server).then(() => labelled(server))));
      // Together these pauses span a periodic sweep.
      await delay(400);
    }

    latencies.sort((a, b) => a - b);
    const status = readFileSync(`/proc/${provider.pid}/status`, 'utf8');
    const megabytes = (key) =>
      `${(Number(status.match(`${key}:\\s*(\\d+)`)[1]) / 1024).toFixed(0)} MB`;
    // Killed, it leaves its hold on every Node.
    await provider.stop('SIGKILL');
    const env = isolatedEnv({ KUBECONFIG: account.kubeconfig });
    const release = await millisecondsOf(() =>
      promisify(execFile)(process.execPath, [MAIN, 'release-holds'], { env }),
    );
    const ms = (value) => `${value.toFixed(0)} ms`;
    return {
      NODES: String(size),
      READY: ms(ready),
      'ALL LABELLED': ms(catchUp),
      'TO LABEL, MEDIAN': ms(latencies[REGISTRATIONS / 2]),
      'TO LABEL, WORST': ms(latencies.at(-1)),
      RESIDENT: megabytes('VmRSS'),
      PEAK: megabytes('VmHWM'),
      'RELEASE-HOLDS': ms(release),
    };
  } finally {
    await provider.stop('SIGKILL');
  }
}

// Under bench/main.ts, the arguments are names of scenarios.
const given = process.argv.map(Number).filter((size) => size > 0);
const sizes = given.length > 0 ? given : [100, 500, 5000];
const results = [];
for (const size of sizes) {
  const controlPlane = await startControlPlane();
  results.push(await measure(controlPlane, size).finally(() => controlPlane.stop()));
}
console.log(formatTable([Object.keys(results[0]), ...results.map(Object.values)]));
