// Join tokens and primary IPs together, under the real autoscaler and API server.
import { expect } from 'vitest';
import { readCloudInit } from '../../src/userdata/readable.ts';
import { itWith } from '../support/autoscaler-test.ts';
import { runCli } from '../support/cli.ts';
import { tokenOf } from '../support/fake-tokens.ts';
import { WORKLOAD_CONTROLLERS, startReplicaSet } from '../support/replica-set.ts';

const it = itWith({ controllerManager: WORKLOAD_CONTROLLERS });
const LONG = { timeout: 200_000, interval: 500 };
const TOKENS =
  '/api/v1/namespaces/kube-system/secrets?fieldSelector=type=bootstrap.kubernetes.io/token';
const WEB = {
  max: 2,
  primaryIPs: 'use=egress',
  replace: { when: ['outdated'] },
  userData: '#cloud-config\nruncmd: [kubeadm join --token __JOIN_TOKEN__]\n',
};

it('gives each server a token and an address, and rolls a full pool only with a spare address', async ({
  cluster,
  onTestFinished,
}) => {
  const { project, servers } = cluster.simulator;
  const reserve = (name) => project.addPrimaryIp(name, 'fsn1', { labels: { use: 'egress' } });
  const addresses = () => servers.ledger().map(({ primaryIp }) => primaryIp.name);
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    HCLOUD_ENDPOINT: cluster.endpoint,
    HCLOUD_TOKEN: 't',
  };
  const status = async () => (await runCli(['status', '--config', cluster.config], { env })).stdout;
  ['a', 'b'].forEach(reserve);
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const { provider, autoscaler } = await cluster.scale({ web: WEB });
  const until = (what, check) => autoscaler.waitFor(what, check, LONG);
  const workload = await startReplicaSet(cluster, { replicas: 2, ...LONG });
  onTestFinished(workload.stop);
  expect(addresses().sort()).toEqual(['a', 'b']);
  const old = servers.all();

  cluster.writeConfig({ web: { ...WEB, image: 'debian-12' } });
  const waiting = /cannot be bought in fsn1: it has no free primary IPs/;
  await until('the log to say why', () => waiting.test(provider.logs()));
  await until('status to say why', async () => waiting.test(await status()));
  expect(servers.ledger()).toHaveLength(2);
  expect((await cluster.listNodes()).filter(({ spec }) => spec.unschedulable)).toEqual([]);

  reserve('spare');
  // An edit has the addresses listed at once, and not within five minutes.
  cluster.writeConfig({ web: { ...WEB, image: 'debian-12', priority: 1 } });
  await until('the roll to end', () => old.every(({ id }) => !servers.get(id)));
  await workload.untilReady();
  expect(addresses().slice(2)).toEqual(['spare', expect.stringMatching(/^[ab]$/)]);
  expect(project.primaryIps.map(({ name }) => name)).toEqual(['a', 'b', 'spare']);
  expect(workload.worst()).toMatchObject({ mostServers: 3, fewestReady: 1 });

  await until('no token', async () => (await cluster.request('GET', TOKENS)).items.length === 0);
  const secrets = servers
    .ledger()
    .map(({ userData }) => tokenOf({ userData: readCloudInit(Buffer.from(userData), true) })[1]);
  expect(new Set(secrets).size).toBe(4);
  const events = JSON.stringify(await cluster.request('GET', '/api/v1/events'));
  const shown = [provider.logs(), autoscaler.logs(), events, await status()].join('\n');
  expect(secrets.filter((secret) => shown.includes(secret))).toEqual([]);
});
