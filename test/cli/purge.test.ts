import { describe, expect, it } from 'vitest';
import { labelsOf, startOperator } from '../support/operator.ts';

/** Pools web and db, a removed pool, and three servers that are not the cluster's. */
async function startProject() {
  const operator = await startOperator();
  const { servers, project } = operator;
  for (const pool of ['web', 'db', 'removed']) {
    const placementGroup = project.addPlacementGroup(`${pool}-group`, { labels: labelsOf(pool) });
    servers.add({ name: pool, labels: labelsOf(pool), placementGroup });
  }
  project.addPlacementGroup('by-hand');
  servers.add({ name: 'control-plane' });
  servers.add({ name: 'in-tree', labels: { 'hcloud/node-group': 'web' } });
  servers.add({
    name: 'staging',
    labels: { ...labelsOf('web'), 'hcloud-pools/cluster': 'staging' },
  });
  return { ...operator, groups: () => project.placementGroups.map(({ name }) => name) };
}
const OTHERS = ['control-plane', 'in-tree', 'staging'];

describe('purge', () => {
  it("lists the cluster's servers and placement groups, and deletes nothing unasked", async () => {
    const { run, writes } = await startProject();
    const { code, stdout } = await run('purge');
    expect(code).toBe(0);
    expect(stdout).toMatch(/server +\d+ +removed +removed +yes/);
    expect(stdout).toMatch(/placement group +\d+ +db-group +db +yes/);
    expect(stdout).toContain('--yes deletes 6 of 6');
    expect(stdout).not.toMatch(/control-plane|in-tree|staging|by-hand/);
    expect(writes()).toEqual([]);
  });

  it('deletes a cluster with its strays, the groups after their servers, and can be repeated', async () => {
    const { run, names, groups, servers } = await startProject();
    servers.actionTime = 500;
    expect(await run('purge', '--yes')).toMatchObject({ code: 0, stderr: '' });
    expect([names(), groups()]).toEqual([OTHERS, ['by-hand']]);
    expect(await run('purge', '--yes')).toMatchObject({
      code: 0,
      stdout: 'Cluster prod has nothing at Hetzner.\n',
    });
  });

  it.each(['web', 'removed'])('deletes pool %s alone', async (pool) => {
    const { run, names, groups } = await startProject();
    const before = [...names(), ...groups()];
    expect((await run('purge', pool, '--yes')).code).toBe(0);
    expect([...names(), ...groups()]).toEqual(before.filter((name) => !name.startsWith(pool)));
  });

  it.each(['wbe', ''])('refuses the unknown pool "%s"', async (pool) => {
    const { run, writes } = await startProject();
    expect(await run('purge', pool, '--yes')).toMatchObject({
      code: 1,
      stderr: `Cluster prod has no pool "${pool}". It has web, db, removed.\n`,
    });
    expect(writes()).toEqual([]);
  });

  it('deletes more servers than a page holds', async () => {
    const { run, servers, names } = await startOperator();
    for (let n = 0; n < 120; n++) servers.add({ labels: labelsOf('web') });
    expect((await run('purge', '--yes')).code).toBe(0);
    expect(names()).toEqual([]);
  });

  it('reports a protected server and its group, and deletes the rest', async () => {
    const { run, servers, names, groups } = await startProject();
    servers.update(servers.all()[0].id, { protected: true });
    const { code, stdout, stderr } = await run('purge', '--yes');
    expect(code).toBe(1);
    expect(stdout).toMatch(/web +refused while it is protected/);
    expect(stderr).toMatch(/^Server web is left: .*protected.*\nPlacement group web-group is left/);
    expect([names(), groups()]).toEqual([
      ['web', ...OTHERS],
      ['web-group', 'by-hand'],
    ]);
  });

  it.each(['web', 'removed'])(
    'keeps a server of %s that would take a reserved address with it',
    async (pool) => {
      const { run, servers, project, names } = await startOperator({
        web: { primaryIPs: 'use=egress', location: 'nbg1' },
      });
      for (const [name, autoDelete] of [
        ['risky', true],
        ['safe', false],
      ]) {
        const primaryIp = project.addPrimaryIp(name, 'fsn1', {
          labels: { use: 'egress' },
          autoDelete,
        });
        servers.add({ name, labels: labelsOf(pool), primaryIp });
      }
      servers.add({ name: 'ordinary', labels: labelsOf(pool) });
      expect((await run('purge')).stdout).toContain('--yes deletes 2 of 3');
      const { code, stdout, stderr } = await run('purge', '--yes');
      expect(stdout).toMatch(/risky +\w+ +refused while primary IP "risky".*auto_delete/);
      expect(stderr).toMatch(/^Server risky is left: primary IP "risky"/);
      expect([code, names(), project.primaryIps.length]).toEqual([1, ['risky'], 2]);
    },
  );

  it('waits for a locked server, and repeats a delete whose action failed', async () => {
    const { run, servers, simulator, names } = await startOperator();
    servers.add({ labels: labelsOf('web') });
    simulator.faults.failNext('DELETE /servers/{id}', { error: 'locked' }, 4);
    servers.failNextAction('delete_server');
    expect((await run('purge', '--yes')).code).toBe(0);
    expect(names()).toEqual([]);
  });

  it('gives up on a server that Hetzner does not delete', async () => {
    const { run, servers } = await startOperator();
    servers.add({ name: 'stuck', labels: labelsOf('web') });
    servers.actionFault = () => ({});
    expect(await run('purge', '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Server stuck is left'),
    });
  });

  it('reports a server that was made after the list, and leaves it', async () => {
    const { run, servers, simulator, names } = await startOperator();
    servers.add({ labels: labelsOf('web') });
    simulator.faults.hook = ({ route }) => {
      if (route.startsWith('DELETE')) servers.add({ name: 'late', labels: labelsOf('web') });
    };
    expect(await run('purge', '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Stop the autoscaler'),
    });
    expect(names()).toEqual(['late']);
  });
});

describe('purge without Kubernetes, of servers that carry a UID', () => {
  async function startWithUids(env = {}) {
    const operator = await startOperator(undefined, env);
    for (const uid of ['dead', 'alive', undefined]) {
      operator.servers.add({ name: uid ?? 'unmarked', labels: labelsOf('web', uid) });
    }
    return operator;
  }

  it.each([[[]], [['--cluster-uid', 'typo']]])('deletes nothing with %j', async (flags) => {
    const { run, writes } = await startWithUids();
    const { code, stderr } = await run('purge', '--yes', ...flags);
    expect(code).toBe(1);
    expect(stderr).toMatch(/^Nothing was deleted.*dead or alive.*--cluster-uid/);
    expect(writes()).toEqual([]);
  });

  it.each([
    ['dead', ['alive', 'unmarked']],
    ['none', ['dead', 'alive']],
  ])('with --cluster-uid %s leaves %j', async (uid, left) => {
    const { run, names } = await startWithUids({ KUBECONFIG: '/nonexistent/kubeconfig' });
    expect((await run('purge', '--yes', '--cluster-uid', uid)).code).toBe(0);
    expect(names()).toEqual(left);
  });

  it("with a dead cluster's UID, keeps the placement groups that have none", async () => {
    const { run, project } = await startWithUids();
    for (const uid of ['dead', undefined]) {
      project.addPlacementGroup(uid ?? 'unmarked', { labels: labelsOf('web', uid) });
    }
    const { stdout } = await run('purge', '--yes', '--cluster-uid', 'dead');
    expect(stdout).toMatch(/placement group +\d+ +unmarked +web +no: it has no UID/);
    expect(project.placementGroups.map(({ name }) => name)).toEqual(['unmarked']);
  });

  it.each([
    ['typo', 'Nothing has UID typo'],
    ['', '--cluster-uid is empty'],
  ])('refuses --cluster-uid "%s" where no server has a UID', async (uid, cause) => {
    const { run, servers, writes } = await startOperator();
    servers.add({ labels: labelsOf('web') });
    expect((await run('purge', '--yes', '--cluster-uid', uid)).stderr).toContain(cause);
    expect(writes()).toEqual([]);
  });
});
