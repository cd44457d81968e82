import { describe, expect, it } from 'vitest';
import { TOKEN, labelsOf, startOperator } from '../support/operator.ts';

describe('check --live', () => {
  it('passes a config whose names all resolve, and only reads', async () => {
    const { run, writes } = await startOperator({
      web: { network: 'k8s', subnet: '10.0.1.0/24', firewalls: ['nodes'] },
    });
    const { code, stdout } = await run('check', '--live');
    expect(code).toBe(0);
    expect(stdout).toMatch(/^POOL.*\nweb.*\n\(all\).*\n\S+ is valid[^\n]*\n$/);
    expect(writes()).toEqual([]);
  });

  it("prints each pool's monthly cost at min, and at max for its most expensive offering", async () => {
    const { run } = await startOperator({
      web: { min: 2, max: 10, serverType: ['cx33', 'cx23', 'cpx51', 'ccx13'] },
      batch: { min: 1, max: 3, serverType: ['cx33', 'cx23'], pick: 'cheapest', publicIPv4: false },
    });
    const { stdout } = await run('check', '--live');
    // An address costs 0.50, and cpx51 is retired.
    expect(stdout.split('\n').map((line) => line.split(/ {2,}/))).toEqual(
      expect.arrayContaining([
        ['POOL', 'NET EUR A MONTH AT MIN', 'AT MAX, MOST EXPENSIVE'],
        ['web', '17.98 (2 cx33 in fsn1)', '434.90 (10 ccx13 in fsn1)'],
        ['batch', '5.49 (1 cx23 in fsn1)', '25.47 (3 cx33 in fsn1)'],
        ['(all)', '23.47', '460.37'],
      ]),
    );
  });

  it('counts free primary IPs, as status does, and fails one with auto_delete by name', async () => {
    const { run, project } = await startOperator({ egress: { primaryIPs: 'use=egress' } });
    for (const [name, fields] of Object.entries({
      a: {},
      b: { assignee: 1 },
      c: { autoDelete: true },
    })) {
      project.addPrimaryIp(name, 'fsn1', { labels: { use: 'egress' }, ...fields });
    }
    const { code, stdout, stderr } = await run('check', '--live');
    expect(code).toBe(1);
    expect(stdout).toContain('"use=egress" in fsn1: 1 free of 2');
    expect(stderr).toMatch(/^error: .*egress: primary IP "c" \S+ has auto_delete.*\n$/);
    expect((await run('status')).stdout).toMatch(/FREE PRIMARY IPS\negress +fsn1 +1\n/);
  });

  it('reports every near miss at once, each of them once', async () => {
    const { run } = await startOperator({
      a: { serverType: ['cx23', 'cpx222'], network: 'k8' },
      b: { location: 'fns1', network: 'k8' },
      c: { image: 'ubuntu-2404', firewalls: ['node'], sshKeys: ['admn'] },
    });
    const { code, stderr } = await run('check', '--live');
    expect(code).toBe(1);
    const meant = stderr
      .trim()
      .split('\n')
      .map((line) => /Did you mean "(.*)"/.exec(line)?.[1]);
    expect(meant.sort()).toEqual(['admin', 'cpx22', 'fsn1', 'k8s', 'nodes', 'ubuntu-24.04']);
  });

  it('fails a pool that has only a retired type, and warns one that has another', async () => {
    const { run, project } = await startOperator({
      old: { serverType: 'cpx21' },
      mixed: { serverType: ['cpx31', 'cx23'] },
    });
    project.setStock('cx23', 'fsn1', { announced: false, retiresAt: Date.parse('2099-03-01') });
    const { stdout, stderr } = await run('check', '--live');
    expect(stderr).toMatch(/^error: .*old: cpx21 was retired in fsn1.*\n$/);
    expect(stdout).toMatch(/warning: .*mixed: cpx31 was retired/);
    expect(stdout).toContain('cx23 will be retired in fsn1 on 2099-03-01');
    expect(stdout).toContain('announces no stock of cx23 in fsn1');
  });

  it("fails a location outside the network's zone", async () => {
    const american = { serverType: 'cpx21', location: 'ash', network: 'k8s' };
    const { run } = await startOperator({ a: american, b: { ...american, subnet: '10.0.1.0/24' } });
    const { stderr } = await run('check', '--live');
    expect(stderr).toContain(
      'a: ash is in network zone us-east, where network "k8s" has no subnet',
    );
    expect(stderr).toContain('b: ash is in network zone us-east, where subnet 10.0.1.0/24 is not');
  });

  it('names the snapshot that a selector picks for each architecture', async () => {
    const { run, project } = await startOperator({
      web: { image: 'os=talos', serverType: ['cx23', 'cax11'] },
    });
    const labels = { os: 'talos' };
    const newest = project.addSnapshot({ labels, description: 'v2' });
    project.addSnapshot({ labels, description: 'v1', created: 0 });
    const arm = project.addSnapshot({ labels, architecture: 'arm' });
    const { stdout } = await run('check', '--live');
    expect(stdout).toContain(`image os=talos picks snapshot ${newest.id} for amd64 ("v2"`);
    expect(stdout).toContain(`picks snapshot ${arm.id} for arm64`);
  });

  it("names the load balancers and firewalls that select a pool's servers", async () => {
    const { run, project } = await startOperator({
      web: { labels: ['tier=web'] },
      db: { nodeLabels: ['tier=web'] },
    });
    project.addLoadBalancer('ingress', { selectors: ['tier in (web,edge)'] });
    project.addFirewall('inner', { selectors: ['hcloud-pools/cluster=prod,!tier'] });
    const { stdout } = await run('check', '--live');
    expect(stdout.match(/^note: .*/gm)).toEqual([
      expect.stringMatching(/ web: .*load balancer "ingress", by its selector tier in/),
      expect.stringMatching(/ db: .*firewall "inner"/),
    ]);
  });

  it("warns of Hetzner's limits, and does not count the pools' own servers twice", async () => {
    const { run, project, servers } = await startOperator({
      web: { max: 100, network: 'k8s', placementGroup: 'auto' },
      db: { max: 10, placementGroup: 'spread', firewalls: ['nodes'] },
    });
    const [network] = project.networks;
    const placementGroup = project.addPlacementGroup('spread');
    network.servers.add(servers.add({ labels: labelsOf('web') }).id);
    servers.add({ labels: labelsOf('db'), placementGroup });
    for (let n = 0; n < 39; n++) project.addPlacementGroup(`other-${n}`);
    for (let n = 0; n < 4; n++)
      project.addFirewall(`wall-${n}`, { selectors: ['hcloud/node-group=db'] });
    expect((await run('check', '--live')).stdout).not.toContain('warning');

    network.servers.add(servers.add({ placementGroup }).id);
    project.addPlacementGroup('one-more');
    project.addFirewall('one-more', { selectors: ['hcloud/node-group=db'] });
    const { code, stdout } = await run('check', '--live');
    expect(code).toBe(0);
    expect(stdout.match(/^warning: .*/gm)).toEqual([
      expect.stringContaining('db: 6 firewalls would apply'),
      expect.stringContaining('network "k8s" holds 100 servers'),
      expect.stringContaining('placement group "spread" holds 10 servers'),
      expect.stringContaining('a project holds 50 placement groups'),
    ]);
  });

  it('counts the surge of a pool that replaces its nodes', async () => {
    const { run, project } = await startOperator({
      db: { max: 10, placementGroup: 'spread', replace: { when: ['outdated'] } },
    });
    project.addPlacementGroup('spread');
    expect((await run('check', '--live')).stdout).toMatch(/^warning: .*grow to 11 with surge$/m);
  });

  it('says that the token is refused, after one request and without quoting it', async () => {
    const { run, simulator } = await startOperator();
    simulator.token = 'another';
    const { code, stderr } = await run('check', '--live');
    expect([code, simulator.count()]).toEqual([1, 1]);
    expect(stderr).toMatch(/unauthorized.*\n.*Check HCLOUD_TOKEN/);
    expect(stderr).not.toContain(TOKEN);
  });
});
