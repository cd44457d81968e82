// What a release has stored is understood by every later one. The release itself makes the servers.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { DURATIONS } from '../../src/fleet/durations.ts';
import { runCli } from '../support/cli.ts';
import { startCluster } from '../support/cluster.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';
import { WORKLOAD_CONTROLLERS, startReplicaSet } from '../support/replica-set.ts';

/** The commit of each release that has stored a format of its own. */
const [FORMAT_1, FORMAT_2] = ['f51d966', '6289200'];
const PROGRAMS = [...CONTROL_PLANE_PROGRAMS, 'kube-scheduler'];
const POOLS = {
  plain: {},
  shaped: {
    serverType: ['cx23', 'cax11'],
    labels: { tier: 'db', 'node-role.kubernetes.io/worker': '' },
    serverLabels: { backup: 'nightly' },
    taints: ['dedicated=db:NoSchedule'],
    kubelet: { maxPods: 50, kubeReserved: { memory: '300Mi' } },
    keepPaidHour: true,
  },
  private: { network: 'k8s', subnet: '10.0.1.0/24', publicIPv4: false, placementGroup: 'auto' },
  networked: { network: 'k8s', publicIPv6: false, firewalls: ['nodes'] },
};

const buildDirectories = new Map();
afterAll(() => {
  for (const directory of buildDirectories.values()) rmSync(directory, { recursive: true });
});

/** The path of the release's command, which is built once. */
const getReleaseMain = (commit) =>
  join(buildDirectories.getOrInsertComputed(commit, buildRelease), 'dist/cli/main.js');

function buildRelease(commit) {
  const dir = mkdtempSync(join(tmpdir(), 'release-'));
  execFileSync('git', ['archive', '--output', join(dir, 'release.tar'), commit]);
  execFileSync('tar', ['-xf', 'release.tar'], { cwd: dir });
  // With the release's own library versions. Its `prepare` script builds it.
  execFileSync('npm', ['ci', '--prefer-offline', '--no-audit'], { cwd: dir });
  return dir;
}

const isInHistory = (commit) => spawnSync('git', ['cat-file', '-e', commit]).status === 0;

it.runIf(hasPrograms(...PROGRAMS)).each([FORMAT_1, FORMAT_2].filter(isInHistory))(
  'servers and Nodes made by %s stay ours and current',
  async (commit) => {
    const main = getReleaseMain(commit);
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const { simulator } = cluster;
    // The first release sends SSH keys in a form that Hetzner refuses.
    cluster.writeConfig(POOLS, { sshKeys: [] });
    const sizesOf = async ({ client }) => {
      await client.Refresh();
      const sizes = {};
      for (const { id } of (await client.NodeGroups()).nodeGroups) {
        sizes[id] = (await client.NodeGroupTargetSize({ id })).targetSize;
      }
      return sizes;
    };
    const marks = async () =>
      (await cluster.listNodes()).map(({ metadata: { labels, annotations }, spec }) => ({
        labels,
        annotations,
        taints: spec.taints,
      }));

    const released = await cluster.startProvider({ main });
    for (const id of Object.keys(await sizesOf(released))) {
      await released.client.NodeGroupIncreaseSize({ id, delta: 1 });
    }
    const sizes = await waitFor('five settled Nodes, two of them held', async () => {
      const current = await sizesOf(released);
      const nodes = (await marks()).filter(({ annotations = {}, taints = [] }) => {
        const isStarting = taints.some(({ key }) => key !== 'dedicated');
        return annotations['hcloud-pools/checked'] && !isStarting;
      });
      const held = nodes.filter(({ annotations }) => annotations['hcloud-pools/hold']);
      return nodes.length === 5 && held.length === 2 && current;
    });
    await released.stop('SIGKILL');
    const [nodesBefore, requestsBefore] = [await marks(), simulator.count()];

    const current = await cluster.startProvider();
    for (let loop = 0; loop < 3; loop++) expect(await sizesOf(current)).toEqual(sizes);
    const env = {
      HCLOUD_ENDPOINT: cluster.endpoint,
      HCLOUD_TOKEN: 't',
      KUBECONFIG: cluster.kubeconfig,
    };
    const { stdout } = await runCli(['status', '--json', '--config', cluster.config], { env });
    const servers = JSON.parse(stdout).pools.flatMap((pool) => pool.servers);
    expect(servers.map(({ outdated, problem }) => outdated ?? problem)).toEqual(
      Array(5).fill(undefined),
    );
    expect(await marks()).toEqual(nodesBefore);
    const changes = simulator.requests
      .slice(requestsBefore)
      .filter((r) => !r.route.startsWith('GET'));
    expect(changes).toEqual([]);

    // Its placement group is ours too: the next server joins it.
    await current.client.NodeGroupIncreaseSize({ id: 'private', delta: 1 });
    await waitFor('a sixth server', () => simulator.servers.all().length === 6);
    expect(simulator.project.placementGroups.map((group) => group.servers.size)).toEqual([2]);
  },
);

it
  .runIf(hasPrograms(...PROGRAMS, 'kube-controller-manager') && isInHistory(FORMAT_2))
  .each(['launching', 'draining'])(
  `a roll that ${FORMAT_2} left while %s is finished without a second purchase`,
  async (step) => {
    const main = getReleaseMain(FORMAT_2);
    const cluster = await startCluster({ controllerManager: WORKLOAD_CONTROLLERS });
    onTestFinished(() => cluster.stop());
    const { servers } = cluster.simulator;
    // A Node that has been Ready this long needs no probation.
    cluster.nodes.readyFor = DURATIONS.probation;
    const pool = { max: 1, replace: { when: ['outdated'] } };
    cluster.writeConfig({ web: pool });
    // The calls to Refresh stand in for the autoscaler's loop.
    const waitUntil = (provider, description, check) =>
      provider.waitFor(description, () => provider.client.Refresh().then(check), { interval: 200 });

    const released = await cluster.startProvider({ main });
    await released.client.Refresh();
    await released.client.NodeGroupIncreaseSize({ id: 'web', delta: 1 });
    await waitUntil(released, 'the first Node', async () =>
      (await cluster.listNodes()).some(({ spec }) => spec.providerID && !spec.taints?.length),
    );
    const workload = await startReplicaSet(cluster, { replicas: 1, maxUnavailable: 0 });
    onTestFinished(workload.stop);
    const [candidate] = servers.all();
    cluster.nodes.joins = () => step === 'draining';
    cluster.writeConfig({ web: { ...pool, image: 'debian-12' } });
    await waitUntil(released, `the step ${step}`, () =>
      step === 'draining' ? /cannot be evicted/.test(released.logs()) : servers.all().length === 2,
    );
    await released.stop('SIGKILL');
    const [, replacement] = servers.all();

    const current = await cluster.startProvider();
    const progress = step === 'draining' ? /cannot be evicted/ : /to become Ready/;
    await waitUntil(current, 'the resumed command', () => progress.test(current.logs()));
    cluster.nodes.joins = () => true;
    await workload.setBudget({ maxUnavailable: 1 });
    await waitUntil(current, 'the delete', () => !servers.get(candidate.id));
    expect(servers.ledger().map(({ id }) => id)).toEqual([candidate.id, replacement.id]);
    expect(await cluster.pods()).toMatchObject([{ spec: { nodeName: replacement.name } }]);
  },
);
