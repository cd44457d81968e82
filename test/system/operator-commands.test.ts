import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { aNode } from '../support/fake-kubernetes.ts';
import { buildPodTemplate } from '../support/manifests.ts';
import { labelsOf, startOperator } from '../support/operator.ts';
import { hasPrograms } from '../support/programs.ts';
import { resourcesOf } from '../support/real-node.ts';
import { seedServers } from '../support/seeded-fleet.ts';

const PODS = '/api/v1/namespaces/default/pods';

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS))('with a real API server', () => {
  let plane, uid;
  beforeAll(async () => {
    plane = await startControlPlane();
    ({ uid } = (await plane.request('GET', '/api/v1/namespaces/kube-system')).metadata);
  });
  afterAll(() => plane?.stop());

  const start = () => startOperator(undefined, { KUBECONFIG: plane.kubeconfig });
  const addNode = (name, providerID, ready = 'True') =>
    plane.request('POST', '/api/v1/nodes', {
      metadata: { name },
      spec: { providerID },
      status: { conditions: [{ type: 'Ready', status: ready }] },
    });
  afterEach(() => plane.request('DELETE', '/api/v1/nodes'));

  it('adopt takes the servers that a Node names by providerID, and touches no Node', async () => {
    const { run, servers, writes } = await start();
    const inTree = { 'hcloud/node-group': 'web', backup: 'nightly' };
    const add = (name, labels = inTree) => servers.add({ name, labels }).id;
    await addNode('member', `hcloud://${add('member')}`);
    await addNode(
      'claimed',
      `hcloud://${add('claimed', { ...inTree, 'hcloud-pools/cluster': 'staging' })}`,
    );
    await addNode('another-name', `hcloud://${add('same-id')}`);
    await addNode('same-name', 'k3s://same-name');
    const sameName = add('same-name');
    add('elsewhere');
    const nodesBefore = (await plane.request('GET', '/api/v1/nodes')).items;

    const { stdout } = await run('adopt');
    expect(stdout).toMatch(/member .* yes: a Node of this cluster/);
    expect(stdout).toMatch(/same-name .* no: its Node's providerID is k3s:\/\/same-name/);
    expect(stdout).toMatch(/same-id .* yes: a Node of this cluster/);
    expect(stdout).toMatch(/claimed .* no: it belongs to cluster staging/);
    expect(stdout).toMatch(/elsewhere .* no: no Node of this cluster/);
    expect(stdout).toContain('billed and unmanaged: claimed, same-name.');
    expect(stdout).toContain('--yes adopts 2 of 5');
    expect((await run('adopt', '--server', sameName)).stdout).toContain(
      'so the autoscaler may delete it',
    );
    expect(writes()).toEqual([]);

    expect((await run('adopt', '--yes')).code).toBe(0);
    expect(writes()).toHaveLength(2);
    expect(servers.all()[0].labels).toEqual({
      ...inTree,
      ...labelsOf('web', uid),
      'hcloud-pools/shape': 'adopted',
    });
    expect((await plane.request('GET', '/api/v1/nodes')).items).toEqual(nodesBefore);
    expect((await run('status', 'web')).stdout).toMatch(/^member .* outdated: shape$/m);
  });

  it('status shows the saving in a pool, and what keeps its other node', async () => {
    const pools = { web: { serverType: ['cpx32', 'cx23'] } };
    const { run, simulator, config } = await startOperator(pools, { KUBECONFIG: plane.kubeconfig });
    const [movable, kept] = seedServers(simulator, config, 2, Date.parse('2026-12-01'));
    for (const [server, safeToEvict] of [
      [movable, 'true'],
      [kept, 'false'],
    ]) {
      await plane.request(
        'POST',
        '/api/v1/nodes',
        aNode(server, { status: resourcesOf(server, {}) }),
      );
      const owner = {
        apiVersion: 'apps/v1',
        kind: 'ReplicaSet',
        name: 'app',
        uid: 'app',
        controller: true,
      };
      const { spec } = buildPodTemplate('app', { cpuMillis: 1000, memoryMiB: 100 });
      const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': safeToEvict };
      const metadata = { name: server.name, annotations, ownerReferences: [owner] };
      await plane.request('POST', PODS, { metadata, spec });
      await plane.request('POST', `${PODS}/${server.name}/binding`, {
        metadata: { name: server.name },
        target: { name: server.name },
      });
    }
    onTestFinished(() => plane.request('DELETE', `${PODS}?gracePeriodSeconds=0`));

    const {
      pools: [{ consolidation }],
    } = JSON.parse((await run('status', '--json')).stdout);
    expect(consolidation).toMatchObject({
      monthlySaving: expect.closeTo(30, 2),
      steps: [{ removed: [movable.name], bought: [{ serverType: 'cx23' }], movedPodCount: 1 }],
      keptServers: [{ name: kept.name, detail: expect.stringContaining('safe-to-evict: "false"') }],
    });
  });

  it('adopt reports the Nodes of pools that were merged, and --from takes them', async () => {
    const { run, servers } = await startOperator({ ci: {} }, { KUBECONFIG: plane.kubeconfig });
    const add = (name, pool) => servers.add({ name, labels: { 'hcloud/node-group': pool } }).id;
    await addNode('a', `hcloud://${add('a', 'ci-fsn1')}`);
    await addNode('b', `hcloud://${add('b', 'ci-nbg1')}`);
    add('of-another-cluster', 'ci-fsn1');

    const { stdout } = await run('adopt', '--yes');
    expect(stdout).toMatch(/ a +ci-fsn1 .* no: the config has no pool ci-fsn1, so give --from/);
    expect(stdout).toContain('billed and unmanaged: a, b.');
    const taken = await run('adopt', '--yes', '--from', 'ci-fsn1=ci', '--from', 'ci-nbg1=ci');
    expect(taken.stdout).toMatch(/ b +ci-nbg1 -> ci .* yes/);
    expect(taken.stdout).not.toContain('warning');
    const adopted = { ...labelsOf('ci', uid), 'hcloud-pools/shape': 'adopted' };
    expect(servers.all().map(({ labels }) => labels)).toEqual([
      adopted,
      adopted,
      { 'hcloud/node-group': 'ci-fsn1' },
    ]);
  });

  it("adopt takes a rebuilt cluster's Ready Nodes, and changes only their UID", async () => {
    const { run, servers } = await start();
    const old = { ...labelsOf('web', 'old'), 'hcloud-pools/shape': 'abc' };
    const add = (name) => servers.add({ name, labels: old }).id;
    await addNode('rejoined', `hcloud://${add('rejoined')}`);
    await addNode('restored', `hcloud://${add('restored')}`, 'Unknown');
    add('gone');

    const { stdout } = await run('adopt', '--yes');
    expect(stdout).toMatch(/restored .* no: .* UID old, and is no Ready Node of this one/);
    expect(servers.all().map(({ labels }) => labels)).toEqual([
      { ...old, ...labelsOf('web', uid) },
      old,
      old,
    ]);
  });

  it("status, adopt and purge leave a server with another cluster's UID alone", async () => {
    const { run, servers, names } = await start();
    servers.add({ name: 'ours', labels: labelsOf('web', uid) });
    const { id } = servers.add({ name: 'theirs', labels: labelsOf('web', 'other') });

    expect(JSON.parse((await run('status', '--json')).stdout)).toMatchObject({
      pools: [{ servers: [{ name: 'ours' }] }, {}],
      foreignServers: [{ name: 'theirs' }],
    });
    expect((await run('adopt', '--yes', '--server', id)).stderr).toContain('UID other');
    expect((await run('purge', '--yes', '--cluster-uid', 'other')).stderr).toContain(
      `this cluster is ${uid}`,
    );
    expect((await run('purge', '--yes')).code).toBe(0);
    expect(names()).toEqual(['theirs']);
  });

  it('purge with a config copied from another cluster deletes nothing', async () => {
    const { run, servers, writes } = await start();
    servers.add({ labels: labelsOf('web', 'production') });
    servers.add({ labels: labelsOf('db') });
    expect((await run('purge', 'db', '--yes')).code).toBe(1);
    expect(writes()).toEqual([]);
  });
});
