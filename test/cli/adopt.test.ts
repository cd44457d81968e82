import { describe, expect, it } from 'vitest';
import { labelsOf, startOperator } from '../support/operator.ts';

const IN_TREE = { 'hcloud/node-group': 'web', backup: 'nightly' };
const ADOPTED = { ...IN_TREE, 'hcloud-pools/cluster': 'prod', 'hcloud-pools/shape': 'adopted' };

describe('adopt without Kubernetes', () => {
  it('lists the in-tree servers, and takes none of them', async () => {
    const { run, servers, writes } = await startOperator();
    servers.add({ name: 'old-web', labels: IN_TREE });
    servers.add({ name: 'other-pool', labels: { 'hcloud/node-group': 'gpu' } });
    servers.add({ name: 'staging', labels: { ...IN_TREE, 'hcloud-pools/cluster': 'staging' } });
    const { code, stdout } = await run('adopt');
    expect(code).toBe(0);
    expect(stdout).toMatch(/old-web +web +cx23 +fsn1 +no: Kubernetes was not asked/);
    expect(stdout).toMatch(
      /other-pool +gpu .* no: the config has no pool gpu, so give --from gpu=/,
    );
    expect(stdout).not.toMatch(/staging/);
    expect(await run('adopt', '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/KUBECONFIG.*--server/),
    });
    expect(writes()).toEqual([]);
  });

  it('says how many of the servers that it takes may have an older price', async () => {
    const { run, servers } = await startOperator();
    const ids = ['2026-05-01', '2026-07-01'].map(
      (date) => servers.add({ labels: IN_TREE, created: Date.parse(date) }).id,
    );
    const { stdout } = await run('adopt', '--server', ...ids);
    expect(stdout).toContain('1 of these may be billed less than the list price');
  });

  it('relabels only the named servers, only with --yes, and can be repeated', async () => {
    const { run, servers, writes } = await startOperator();
    const [a, b] = [1, 2, 3].map(() => servers.add({ labels: IN_TREE }).id);
    expect((await run('adopt', '--server', a, b)).stdout).toContain('--yes adopts 2 of 3');
    expect(writes()).toEqual([]);
    expect((await run('adopt', '--server', a, '--server', b, '--yes')).code).toBe(0);
    expect((await run('adopt', '--server', a, b, '--yes')).code).toBe(0);
    expect(servers.all().map(({ labels }) => labels)).toEqual([ADOPTED, ADOPTED, IN_TREE]);
    expect(writes().map(({ route }) => route)).toEqual(Array(2).fill('PUT /servers/{id}'));
  });

  it('names every unfit server, and then changes nothing', async () => {
    const { run, servers, writes } = await startOperator();
    const ids = [
      IN_TREE,
      {},
      { 'hcloud/node-group': 'gpu' },
      { ...labelsOf('web'), 'hcloud-pools/cluster': 'staging' },
      { ...IN_TREE, 'hcloud-pools/cluster-uid': 'abc' },
    ].map((labels) => servers.add({ labels }).id);
    const { code, stderr } = await run('adopt', '--yes', '--server', ...ids, 7);
    expect(code).toBe(1);
    expect(stderr.trim().split('\n')).toEqual([
      expect.stringContaining('has no hcloud/node-group label'),
      expect.stringContaining('the config has no pool gpu'),
      expect.stringContaining('belongs to cluster staging'),
      expect.stringContaining('belongs to the cluster with UID abc'),
      'Server 7 cannot be adopted: the project has no such server.',
      'Nothing was changed.',
    ]);
    expect(writes()).toEqual([]);
  });

  it.each([
    [['--server', 'web-1'], 'numeric ids'],
    [['--from', 'old'], 'takes one OLD=NEW'],
    [['--from', 'a=web,b=web'], 'takes one OLD=NEW'],
    [['--from', 'old=wbe'], 'the config has no pool wbe. It has web, db.'],
    [['--from', 'old=web', '--from', 'old=db'], 'gives old two pools'],
  ])('refuses %j', async (flags, cause) => {
    const { run } = await startOperator();
    expect(await run('adopt', ...flags)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(cause),
    });
  });

  it('moves our own servers only out of a pool that the config no longer has', async () => {
    const { run, servers } = await startOperator();
    const launched = { 'hcloud-pools/shape': 'abc' };
    const { id } = servers.add({ labels: { ...labelsOf('merged'), ...launched } });
    servers.add({ labels: { ...labelsOf('db'), ...launched } });
    const from = ['--from', 'merged=web', '--from', 'db=web'];
    const { stdout } = await run('adopt', '--yes', '--server', id, ...from);
    expect(stdout).toContain('warning: --from db: no server of that pool is left to adopt.');
    expect(servers.all().map(({ labels }) => labels)).toEqual([
      { ...labelsOf('web'), 'hcloud-pools/shape': 'adopted' },
      { ...labelsOf('db'), ...launched },
    ]);
  });

  it('goes by the labels as they are just before it writes', async () => {
    const { run, servers, simulator } = await startOperator();
    const [edited, claimed] = [1, 2].map(() => servers.add({ labels: IN_TREE }).id);
    const staging = { ...IN_TREE, 'hcloud-pools/cluster': 'staging' };
    simulator.faults.hook = ({ path }) => {
      if (path === `/servers/${edited}`) servers.get(edited).labels = { ...IN_TREE, late: 'yes' };
      if (path === `/servers/${claimed}`) servers.update(claimed, { labels: staging });
    };
    const { code, stdout, stderr } = await run('adopt', '--yes', '--server', edited, claimed);
    expect(code).toBe(1);
    expect(stdout).toContain('Adopted 1 of 2.');
    expect(stderr).toContain('belongs to cluster staging');
    expect(servers.all().map(({ labels }) => labels)).toEqual([
      { ...ADOPTED, late: 'yes' },
      staging,
    ]);
  });

  it('changes nothing when the kubeconfig that it was given does not work', async () => {
    const { run, servers, writes } = await startOperator(undefined, {
      KUBECONFIG: '/nonexistent/kubeconfig',
    });
    const { id } = servers.add({ labels: IN_TREE });
    expect(await run('adopt', '--yes', '--server', id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('/nonexistent/kubeconfig'),
    });
    expect(writes()).toEqual([]);
  });
});
