// Buys one server from Hetzner, rebuilds it, and deletes it. docs/design/simulator.md says how to run it.
// It is a script rather than a vitest file so that it still cleans up after Ctrl-C.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { stringify } from 'yaml';
import { clientFromEnvironment, readEndpoint, readToken } from '../../src/cli/hetzner-access.ts';
import { providerIdOf } from '../../src/fleet/provider-id.ts';
import { clusterSelector } from '../../src/fleet/stored-labels.ts';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { MAIN, isolatedEnv, startProvider } from '../support/provider.ts';

const { HCLOUD_POOLS_LIVE, SMOKE_TYPE, SMOKE_LOCATION, SMOKE_SSH_KEY } = process.env;
if (HCLOUD_POOLS_LIVE !== 'buy-a-server') {
  console.error('This buys a real server. To agree, set HCLOUD_POOLS_LIVE=buy-a-server.');
  process.exit(1);
}

const env = { HCLOUD_ENDPOINT: readEndpoint(), HCLOUD_TOKEN: readToken() };
const hetzner = clientFromEnvironment();
const cluster = `smoke-${randomBytes(4).toString('hex')}`;
const folder = mkdtempSync(join(tmpdir(), `${cluster}-`));
const config = join(folder, 'pools.yaml');
const pool = {
  max: 1,
  serverType: SMOKE_TYPE ?? 'cpx22',
  location: SMOKE_LOCATION ?? 'fsn1',
  image: 'ubuntu-24.04',
  bootstrap: 'custom',
  userData: '#!/bin/sh\ntrue\n',
  sshKeys: SMOKE_SSH_KEY ? [SMOKE_SSH_KEY] : [],
  labels: ['example.com/smoke'],
  placementGroup: 'auto',
};
// The pool has the cluster's name, so that no in-tree autoscaler in the project claims it.
writeFileSync(config, stringify({ cluster, pools: { [cluster]: pool } }));

const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());

let provider;
try {
  console.log(`If this is killed, clean up with: hcloud-pools purge --config ${config} --yes`);
  await cli('check', '--live');
  provider = await startProvider({ config, endpoint: env.HCLOUD_ENDPOINT, env });
  await buyAndDelete(provider.client, cluster);
} finally {
  await provider?.stop();
  await cli('purge', '--yes');
  rmSync(folder, { recursive: true });
}
console.log('The smoke test passed.');

async function buyAndDelete(autoscaler, id) {
  const servers = async () => (await hetzner.listServers(clusterSelector(cluster))).items;
  interrupted.signal.throwIfAborted();
  await autoscaler.NodeGroupIncreaseSize({ id, delta: 1 });
  const instance = await loopUntil(autoscaler, 'a running server', async () => {
    const [first] = (await autoscaler.NodeGroupNodes({ id })).instances;
    assert(!first?.status.errorInfo, first?.status.errorInfo?.errorMessage);
    return first?.status.instanceState === 'instanceRunning' && first;
  });

  const [server, ...more] = await servers();
  assert.deepEqual(more, []);
  assert.equal(instance.id, providerIdOf(server.id));
  assert.equal(server.labels['example.com/smoke'], '');
  assert(server.placement_group, 'The server is in no placement group.');
  await cli('status');
  await checkRebuild(autoscaler, server);

  await autoscaler.NodeGroupDeleteNodes({
    id,
    nodes: [{ name: server.name, providerID: instance.id }],
  });
  await loopUntil(autoscaler, 'the server to go', async () => (await servers()).length === 0);
}

/** Checks what a roll assumes of a rebuild. A roll itself needs Kubernetes. */
async function checkRebuild(autoscaler, before) {
  const { id, image } = before;
  const isIdle = async () =>
    (await hetzner.serverActions(id)).every(({ status }) => status !== 'running');
  await loopUntil(autoscaler, "the create's actions to end", isIdle);
  const previousActionId = (await hetzner.serverActions(id)).at(-1).id;
  await hetzner.rebuildServer(id, { image: image.id, user_data: '#!/bin/sh\necho rebuilt\n' });
  const listNewActions = async () =>
    (await hetzner.serverActions(id)).filter(
      (action) => action.command === 'rebuild_server' && action.id > previousActionId,
    );
  assert.equal((await listNewActions()).length, 1, 'The rebuild is not among its actions.');
  await loopUntil(autoscaler, 'the rebuild to end', isIdle);
  const [action] = await listNewActions();
  assert.equal(action.status, 'success', action.error?.message);

  const after = await loopUntil(autoscaler, 'the rebuilt server to run', async () => {
    const server = await hetzner.getServer(id);
    return server.status === 'running' && server;
  });
  for (const key of ['name', 'created', 'labels', 'server_type', 'placement_group'])
    assert.deepEqual(after[key], before[key], `The rebuild has changed the server's ${key}.`);
}

async function loopUntil(autoscaler, what, check) {
  console.log(`Waiting for ${what}.`);
  for (const deadline = Date.now() + 5 * MINUTE; Date.now() < deadline;) {
    await delay(SECOND, undefined, { signal: interrupted.signal });
    await autoscaler.Refresh();
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** In a process group of its own, which Ctrl-C does not reach. */
async function cli(...args) {
  const options = { env: isolatedEnv(env), stdio: 'inherit', detached: true };
  const [code] = await once(
    spawn(process.execPath, [MAIN, ...args, '--config', config], options),
    'close',
  );
  assert.equal(code, 0, `${args.join(' ')} failed.`);
}
