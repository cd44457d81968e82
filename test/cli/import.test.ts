import { existsSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { PUBLISHED_TYPES } from '../../src/pools/published-types.ts';
import { templateOf } from '../../src/pools/template.ts';
import { runCli, tempDir } from '../support/cli.ts';
import { registrationIn } from '../support/read-user-data.ts';

const TOKEN = 'hetzner-api-token';
const JOIN = '#cloud-config\nruncmd: [join SECRET é]\n';
const NODES = '--nodes=1:10:CPX21:FSN1:pool1';
const base64 = (bytes) => Buffer.from(bytes).toString('base64');
const LEGACY = { HCLOUD_CLOUD_INIT: base64(JOIN) };

const clusterConfig = (pool1 = {}, rest = {}) =>
  JSON.stringify({
    imagesForArch: { amd64: 'ubuntu-24.04', arm64: '' },
    nodeConfigs: { pool1: { cloudInit: JOIN, ...pool1 } },
    ...rest,
  });
const configured = (...args) => ({ HCLOUD_CLUSTER_CONFIG: base64(clusterConfig(...args)) });

/** Whatever happens, no secret is printed or committed, and what is written passes `check`. */
async function runImport(args, env = {}, { input = '', out = join(tempDir(), 'out') } = {}) {
  const result = await runCli(
    ['import', '--cluster', 'prod', '--bootstrap', 'k3s', '--out', out, ...args],
    { env: { HCLOUD_TOKEN: TOKEN, ...env }, input },
  );
  const file = join(out, 'pools.yaml');
  const [written = '', values = ''] = (
    result.code === 0 ? [file, join(out, 'values.yaml')] : []
  ).map((path) => readFileSync(path, 'utf8'));
  for (const secret of [TOKEN, 'SECRET', LEGACY.HCLOUD_CLOUD_INIT]) {
    expect(result.stdout + result.stderr + written + values).not.toContain(secret);
  }
  return {
    ...result,
    out,
    values: parse(values),
    pools: result.code === 0 ? loadPlan(file).config.pools : undefined,
  };
}

describe('from flags and variables', () => {
  test('every variable of the older format is carried over', async () => {
    const { pools, values, out } = await runImport([NODES], {
      ...LEGACY,
      HCLOUD_IMAGE: 'os=talos,v in (1,2)',
      HCLOUD_NETWORK: '010',
      HCLOUD_FIREWALL: 'null',
      HCLOUD_SSH_KEY: 'me: admin\n',
      HCLOUD_PUBLIC_IPV4: 'F',
      HCLOUD_PUBLIC_IPV6: '1',
      HCLOUD_SERVER_CREATION_TIMEOUT: '10',
    });
    expect(pools).toMatchObject([
      {
        name: 'pool1',
        min: 1,
        max: 10,
        serverTypes: ['cpx21'],
        locations: ['fsn1'],
        image: { amd64: 'os=talos,v in (1,2)', arm64: 'os=talos,v in (1,2)' },
        userData: Buffer.from(JOIN),
        network: '010',
        firewalls: ['null'],
        sshKeys: ['me: admin'],
        publicIPv4: false,
        publicIPv6: true,
      },
    ]);
    expect(values).toEqual({
      userDataSecret: 'hcloud-pools-user-data',
      autoscaler: { extraArgs: { 'max-node-provision-time': '25m' } },
    });
    expect(statSync(join(out, 'pool1.user-data')).mode & 0o777).toBe(0o600);
    expect(readFileSync(join(out, '.gitignore'), 'utf8')).toMatch(/^\*\.user-data$/m);
  });

  test('two flags with one name and labels in brackets become a pool for each type', async () => {
    const { pools, stdout, out } = await runImport(
      [
        `${NODES}:[abc.io/services]`,
        '--nodes=1:10:CPX51:FSN1:pool1:[abc.io/services,abc.io/regular]',
      ],
      LEGACY,
    );
    expect(pools.map(({ name, labels }) => [name, labels])).toEqual([
      ['pool1-cpx21', { 'abc.io/services': '' }],
      ['pool1-cpx51', { 'abc.io/services': '', 'abc.io/regular': '' }],
    ]);
    expect(stdout).toContain('became pool1-cpx21 and pool1-cpx51');
    expect(stdout).toContain('--from pool1=pool1-cpx21');
    expect(stdout).toContain('the in-tree default, ubuntu-20.04');
    expect(readdirSync(out).sort()).toEqual([
      '.gitignore',
      'pool1.user-data',
      'pools.yaml',
      'values.yaml',
    ]);
  });

  test('flags that differ only in location are named after it', async () => {
    const { pools } = await runImport([NODES, '--nodes=0:3:cpx21:nbg1:pool1'], configured());
    expect(pools.map(({ name }) => name)).toEqual(['pool1-fsn1', 'pool1-nbg1']);
  });

  test('compressed user-data keeps its bytes', async () => {
    const bytes = gzipSync(JOIN);
    const { pools } = await runImport([NODES], {
      HCLOUD_CLOUD_INIT: base64(bytes).replace(/.{20}/g, '$&\n'),
    });
    expect(pools[0].userData).toEqual(bytes);
  });

  test('a cluster config is carried over, whatever the case of its keys', async () => {
    const file = join(tempDir(), 'config.json');
    const nodeConfigs = {
      pool1: {
        CloudInit: JOIN,
        labels: { version: '1.10', spot: 'true' },
        serverlabels: { backup: '' },
        taints: [{ Key: 'db', Value: 'yes', Effect: 'NoExecute' }],
        subnetIpRange: '10.0.2.0/24',
        firewalls: ['extra'],
        placementGroup: 'spread',
        imagesForArch: { ARM64: '42' },
      },
      Other: { cloudInit: '#!/bin/sh\n', labels: null, taints: null },
    };
    writeFileSync(file, clusterConfig({}, { defaultSubnetIPRange: '10.0.1.0/24', nodeConfigs }));
    const { pools } = await runImport([NODES, '--nodes=0:2:cx23:hel1:Other'], {
      HCLOUD_CLUSTER_CONFIG_FILE: file,
      HCLOUD_NETWORK: 'k8s',
      HCLOUD_FIREWALL: 'nodes',
    });
    expect(pools).toMatchObject([
      {
        nodeLabels: { version: '1.10', spot: 'true' },
        serverLabels: { backup: '' },
        taints: [{ key: 'db', value: 'yes', effect: 'NoExecute' }],
        subnet: '10.0.2.0/24',
        firewalls: ['nodes', 'extra'],
        placementGroup: 'spread',
        userData: Buffer.from(JOIN),
      },
      { subnet: '10.0.1.0/24', firewalls: ['nodes'], userData: Buffer.from('#!/bin/sh\n') },
    ]);
    expect(pools.map(({ image }) => image)).toEqual([{ arm64: '42' }, { amd64: 'ubuntu-24.04' }]);
    expect(pools[0].labels).toEqual({});
  });

  test('the labels and taints of an RKE2 cloud-init are imported', async () => {
    const config = 'node-label: [role=ci, tier=a]\nnode-taint:\n- ci=true:NoSchedule\n';
    const cloudInit = `#cloud-config\n${stringify({ write_files: [{ path: '/c', content: config }] })}`;
    const { pools, stdout } = await runImport(
      [NODES, '--bootstrap', 'rke2'],
      configured({ cloudInit, labels: { tier: 'b' } }),
    );
    expect(pools[0].nodeLabels).toEqual({ role: 'ci', tier: 'b' });
    expect(pools[0].taints).toEqual([{ key: 'ci', value: 'true', effect: 'NoSchedule' }]);
    expect(stdout).toContain(
      'pool pool1: the labels and taints that the user-data sets were added',
    );
    expect(stdout).not.toContain('the template lacks');
  });

  test.each([
    ['cloud-burst', false],
    ['fsn1-dc14', true],
  ])('the zone label %s reaches the template', async (zone, zoneLabel) => {
    const key = 'topology.kubernetes.io/zone';
    const { out } = await runImport([NODES], configured({ labels: { [key]: zone } }));
    const { pool, description, userData } = loadPlan(join(out, 'pools.yaml')).pools[0];
    expect({
      zoneLabel: pool.zoneLabel,
      templateZone: templateOf(description, PUBLISHED_TYPES[0], 'fsn1').labels[key],
      kubeletZone: registrationIn(userData).labels[key],
    }).toEqual({ zoneLabel, templateZone: zone, kubeletZone: zoneLabel ? undefined : zone });
  });

  test('72 pools with equal user-data give one file, and each note once', async () => {
    const names = Array.from({ length: 72 }, (_, index) => `p${index}`);
    const node = { cloudInit: JOIN, labels: { 'kubernetes.io/os': 'linux', 'a b': '' } };
    const { stdout, out } = await runImport(
      names.map((name) => `--nodes=0:1:cx23:fsn1:${name}`),
      configured({}, { nodeConfigs: Object.fromEntries(names.map((name) => [name, node])) }),
    );
    expect(readdirSync(out).filter((name) => name.endsWith('.user-data'))).toEqual([
      'p0.user-data',
    ]);
    expect(stdout.match(/^.*left out the node label/gm)).toEqual(
      Array(2).fill('note: pools p0, p1, p2, p3, p4 and 67 more: left out the node label'),
    );
  });

  test('whatever is left out is named', async () => {
    const taint = { key: 'a', effect: 'NoSchedule' };
    const { pools, stdout } = await runImport([NODES], {
      ...LEGACY,
      HCLOUD_NETWROK: 'k8s',
      ...configured({
        labels: { 'kubernetes.io/arch': 'arm64', 'bad key': 'a', kept: 'a' },
        taints: [taint, taint, { key: 'b' }],
        subnetIPRange: '10.0.1.0/24',
        volumes: ['a'],
      }),
    });
    expect(pools[0]).toMatchObject({ subnet: undefined, taints: [taint] });
    expect(pools[0].nodeLabels).toEqual({ kept: 'a' });
    const leftOut = stdout.split('\n').filter((line) => /left out/i.test(line));
    const names = [
      'HCLOUD_CLOUD_INIT',
      '"volumes"',
      '10.0.1.0/24',
      'kubernetes.io/arch',
      'bad key',
      'a:NoSchedule',
      '"key":"b"',
      'HCLOUD_NETWROK',
    ];
    expect(leftOut).toEqual(names.map((name) => expect.stringContaining(name)));
  });

  test.each([
    [[], LEGACY, 'No pools to import'],
    [['--nodes=1:10:pool1'], LEGACY, 'Write min:max:TYPE:LOCATION:name'],
    [['--nodes=1:10:cx23:fsn1:../up'], LEGACY, "As a pool's name"],
    [[NODES, '--nodes=0:5:cpx21:fsn1:pool1'], LEGACY, 'would both be pool'],
    [['--nodes=5:1:cx23:fsn1:a'], LEGACY, 'Nothing was written, because:\npools.a.min: 5 is above'],
    [[NODES, '--bootstrap', 'talos'], LEGACY, 'Nothing was written'],
    [[NODES], {}, 'No user-data'],
    [[NODES], { HCLOUD_CLOUD_INIT: JOIN }, 'HCLOUD_CLOUD_INIT is not base64'],
    [[NODES], { HCLOUD_CLUSTER_CONFIG: base64('{"a": SECRET') }, 'does not give valid JSON'],
    [[NODES], configured({ labels: { a: 1 } }), 'nodeConfigs.pool1.labels.a'],
    [[NODES], configured({ imagesForArch: {} }), 'no image for pool1'],
    [['--nodes=0:1:cx23:fsn1:constructor'], configured(), 'no nodeConfigs.constructor'],
    [[NODES], { ...LEGACY, HCLOUD_PUBLIC_IPV4: 'off' }, 'HCLOUD_PUBLIC_IPV4 must be true or false'],
  ])('%j is refused with the cause, and leaves no file (%#)', async (args, env, cause) => {
    const { code, stderr, out } = await runImport(args, env);
    expect(code).toBe(1);
    expect(stderr).toContain(cause);
    expect(existsSync(out) ? readdirSync(out) : []).toEqual([]);
  });

  test('an existing .gitignore keeps its lines', async () => {
    const out = tempDir();
    writeFileSync(join(out, '.gitignore'), 'mine');
    await runImport([NODES], LEGACY, { out });
    expect(readFileSync(join(out, '.gitignore'), 'utf8')).toMatch(
      /^mine\n.*\n\*\.user-data\n\*\.user-data\.\*\n$/,
    );
  });
});

describe('run again', () => {
  const BOTH = [NODES, '--nodes=0:2:cx23:hel1:pool2'];
  const NEWER = JOIN.replace('join', 'rejoin');
  const withUserData = (pool1, pool2, rest = {}) =>
    configured(
      {},
      { nodeConfigs: { pool1: { cloudInit: pool1 }, pool2: { cloudInit: pool2 } }, ...rest },
    );
  const contentsOf = (out) =>
    Object.fromEntries(
      readdirSync(out).map((name) => [name, readFileSync(join(out, name), 'utf8')]),
    );
  const edit = (out, name, change) =>
    writeFileSync(join(out, name), change(readFileSync(join(out, name), 'utf8')));

  test('it refreshes the user-data, loses no edit, and names what else differs', async () => {
    const { out } = await runImport(BOTH, withUserData(JOIN, `${JOIN}# pool2\n`));
    edit(out, 'pools.yaml', (text) => `# mine\n${text.replace('max: 10', 'max: 7')}`);
    edit(out, 'values.yaml', (text) => `${text}podLabels: { team: a }\n`);
    edit(out, 'pool2.user-data', (text) => `${text}# mine\n`);
    const before = contentsOf(out);

    const env = withUserData(JOIN, NEWER, { imagesForArch: { amd64: 'debian-13' } });
    const { stdout } = await runImport(BOTH, env, { out });
    expect(contentsOf(out)).toEqual({
      ...before,
      'pool2.user-data': NEWER,
      'pool2.user-data.1': before['pool2.user-data'],
    });
    expect(statSync(join(out, 'pool2.user-data')).mode & 0o777).toBe(0o600);
    expect(stdout).toMatch(/pool2\.user-data, .* The one before is .*pool2\.user-data\.1/);
    expect(stdout).toContain('pool pool1: pools.yaml differs from the in-tree one in max, image.');
  });

  test('pools that share a file and now differ are refused, until one has its own', async () => {
    const { out } = await runImport(BOTH, withUserData(JOIN, JOIN));
    const before = contentsOf(out);
    const { stderr } = await runImport(BOTH, withUserData(NEWER, JOIN), { out });
    expect(stderr).toContain('Set "userDataFile: pool2.user-data" in pool pool2');
    expect(contentsOf(out)).toEqual(before);

    edit(out, 'pools.yaml', (text) => `${text}    userDataFile: pool2.user-data\n`);
    const { pools } = await runImport(BOTH, withUserData(NEWER, JOIN), { out });
    expect(pools.map(({ userData }) => String(userData))).toEqual([NEWER, JOIN]);
  });

  test('pools that have a file each keep it when their user-data is equal', async () => {
    const { out } = await runImport(BOTH, withUserData(JOIN, `${JOIN}# pool2\n`));
    await runImport(BOTH, withUserData(NEWER, NEWER), { out });
    expect(contentsOf(out)).toMatchObject({ 'pool1.user-data': NEWER, 'pool2.user-data': NEWER });
  });

  test('it restores the user-data that a fresh clone lacks, and names a pool that is new', async () => {
    const { out } = await runImport([NODES], configured());
    rmSync(join(out, 'pool1.user-data'));
    const { pools, stdout } = await runImport(BOTH, withUserData(NEWER, JOIN), { out });
    expect(pools).toMatchObject([{ userData: Buffer.from(NEWER) }]);
    expect(stdout).toContain('pool pool2: the in-tree provider has it, and pools.yaml does not.');
  });

  test.each([
    [(text) => text.replace('cluster: prod', 'cluster: staging'), 'is for cluster staging'],
    [() => 'mine', 'pools.yaml:1: Write a map'],
  ])('it changes nothing beside a config that does not fit (%#)', async (change, cause) => {
    const { out } = await runImport(BOTH, withUserData(JOIN, JOIN));
    edit(out, 'pools.yaml', change);
    const before = contentsOf(out);
    expect((await runImport(BOTH, withUserData(NEWER, NEWER), { out })).stderr).toContain(cause);
    expect(contentsOf(out)).toEqual(before);
  });
});

describe('from the Deployment', () => {
  const object = (kind, name, rest) => ({ kind, metadata: { name, namespace: 'ns' }, ...rest });
  const fromSecret = (name, secret) => ({
    name,
    valueFrom: { secretKeyRef: { name: secret, key: 'k' } },
  });
  const deployment = (container, pod = {}, replicas = 1) => {
    const containers = [
      { name: 'proxy', args: ['--sidecar'] },
      { command: ['./cluster-autoscaler', NODES], ...container },
    ];
    return object('Deployment', 'ca', {
      spec: { replicas, template: { spec: { containers, ...pod } } },
    });
  };
  const importOf = (objects, env = {}) =>
    runImport(['--deployment', '-'], env, {
      input: objects.map((o) => stringify(o)).join('---\n'),
    });
  const cloudInit = { name: 'HCLOUD_CLOUD_INIT', value: LEGACY.HCLOUD_CLOUD_INIT };

  test('flags and variables are read as Kubernetes reads them', async () => {
    const items = [
      deployment({
        args: [
          '--cloud-provider=hetzner',
          '--nodes',
          '0:$(MAX):cx23:nbg1:b',
          '--v',
          '4',
          '--balance-similar-node-groups',
        ],
        envFrom: [{ configMapRef: { name: 'settings' }, prefix: 'HCLOUD_' }],
        env: [
          fromSecret('HCLOUD_TOKEN', 'absent'),
          fromSecret('HCLOUD_CLOUD_INIT', 'join'),
          { name: 'MAX', value: '7' },
          { name: 'HCLOUD_IMAGE', value: 'debian-13' },
        ],
      }),
      {
        kind: 'Secret',
        metadata: { name: 'join', namespace: 'other' },
        stringData: { k: 'wrong' },
      },
      object('Secret', 'join', { data: { k: base64(LEGACY.HCLOUD_CLOUD_INIT) } }),
      object('ConfigMap', 'settings', { data: { NETWORK: 'k8s', IMAGE: 'overridden' } }),
    ];
    const { pools, values } = await importOf([{ kind: 'List', items }], {
      HCLOUD_FIREWALL: 'unrelated',
    });
    expect(pools).toMatchObject([
      { name: 'pool1', userData: Buffer.from(JOIN), firewalls: [] },
      { name: 'b', max: 7, network: 'k8s', image: { amd64: 'debian-13' } },
    ]);
    expect(values.autoscaler.extraArgs).toEqual({ v: '4', 'balance-similar-node-groups': 'true' });
    expect(values.token).toEqual({ secret: 'absent', key: 'k' });
  });

  test.each([
    ['--namespace=$(POD_NAMESPACE)', 'the chart decides'],
    ['--leader-elect-resource-namespace=other', 'the chart decides'],
    ['--kubeconfig=/remote/config', 'Install it in the cluster that this flag pointed to'],
    ['--kubernetes=https://user:SECRET@remote', 'Install it in the cluster'],
    ['--capacity-buffer-controller-enabled=true', 'autoscaler.extraRules'],
    ['--enable-provisioning-requests', 'autoscaler.extraRules'],
    ['--scheduler-config-file=/etc/scheduler.yaml', 'needs a file'],
    ['--logtostderr=false', 'can write no file'],
    ['--max-empty-bulk-delete=5', 'an unknown flag stops it'],
  ])('%s would not work in the chart, and is named', async (flag, reason) => {
    const env = [cloudInit, { name: 'POD_NAMESPACE', valueFrom: { fieldRef: {} } }];
    const { values, stdout } = await importOf([deployment({ args: [flag], env })]);
    expect(values.autoscaler).toBeUndefined();
    expect(stdout).toMatch(new RegExp(`Left out ${flag.split('=')[0]}: .*${reason}`));
  });

  test.each([
    [['-v=2', '--scan_interval', '1m'], {}, { v: '2', 'scan-interval': '1m' }],
    [['--status-taint=a', '--status-taint=$(B)'], { B: 'b' }, { 'status-taint': ['a', 'b'] }],
    [['--expander=most-pods'], {}, { expander: 'grpc,most-pods' }],
    [['--expander=grpc,random,priority'], {}, { expander: 'priority,grpc,random' }],
    [
      ['--leader-elect-resource-name=a', '--leader-elect-resource-name=b'],
      {},
      { 'leader-elect-resource-name': 'b' },
    ],
    [[], { HCLOUD_SERVER_CREATION_TIMEOUT: '30' }, { 'max-node-provision-time': '45m' }],
    [['--max-node-provision-time=1h0m0s'], {}, { 'max-node-provision-time': '65m' }],
  ])('%j with %j becomes %j', async (args, variables, extraArgs) => {
    const env = [cloudInit, ...Object.entries(variables).map(([name, value]) => ({ name, value }))];
    const { values } = await importOf([deployment({ args, env })]);
    expect(values.autoscaler).toEqual({ extraArgs });
  });

  test("the pod's place and size are carried over, and the rest of it is named", async () => {
    const required = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] } };
    const kept = {
      nodeSelector: { system: 'true' },
      tolerations: [{ key: 'system', operator: 'Exists' }],
      priorityClassName: 'high',
    };
    const pod = {
      ...kept,
      affinity: { nodeAffinity: required, podAntiAffinity: {} },
      hostNetwork: true,
      restartPolicy: 'Always',
      volumes: [{ name: 'certificates' }],
    };
    const resources = { requests: { memory: '2Gi' } };
    const { values, stdout } = await importOf([
      deployment({ env: [cloudInit], resources }, pod, 2),
    ]);
    expect(values).toMatchObject({
      ...kept,
      affinity: { nodeAffinity: required },
      autoscaler: {
        replicas: 2,
        resources: { requests: { memory: '2Gi' }, limits: { memory: null } },
      },
    });
    expect(JSON.stringify(values.affinity.podAntiAffinity)).toContain('hcloud-pools');
    expect(stdout).toContain(
      'Left out of the pod: hostNetwork, volume certificates, podAntiAffinity, container proxy.',
    );
    expect(stdout).toContain('The autoscaler to stop is deployment/ca in ns.');
    expect(stdout).toContain('a pool below its min now grows to it');
  });

  test('the way to Hetzner is carried over, but no password and no token', async () => {
    const carried = [fromSecret('HTTPS_PROXY', 'proxy'), { name: 'NO_PROXY', value: '10.0.0.0/8' }];
    const env = [
      cloudInit,
      ...carried,
      { name: 'HCLOUD_ENDPOINT', value: 'https://user:SECRET@hetzner.example.com' },
      { name: 'HCLOUD_TOKEN', value: TOKEN },
      { name: 'GOMEMLIMIT', value: '1GiB' },
    ];
    const { values, stdout } = await importOf([deployment({ env })]);
    expect(values).toMatchObject({ provider: { extraEnv: carried }, dnsPolicy: 'ClusterFirst' });
    expect(values.token).toBeUndefined();
    for (const note of ['Left out HCLOUD_ENDPOINT', 'GOMEMLIMIT', 'key token of Secret hcloud']) {
      expect(stdout).toContain(note);
    }
  });

  test('a token that comes through envFrom is found', async () => {
    const envFrom = ['api', 'other'].map((name) => ({ secretRef: { name }, prefix: 'HCLOUD_' }));
    const { values } = await importOf([
      deployment({ env: [cloudInit], envFrom }),
      object('Secret', 'api', { stringData: { TOKEN } }),
      object('Secret', 'other', { stringData: { NETWORK: 'k8s' } }),
    ]);
    expect(values.token).toEqual({ secret: 'api', key: 'TOKEN' });
  });

  const importPriorities = (priorities) =>
    importOf([
      deployment({
        args: [
          '--expander=priority,least-waste',
          ...['Arm', 'x86'].map((name) => `--nodes=0:3:cx23:fsn1:${name}`),
        ],
        env: [cloudInit],
      }),
      object('ConfigMap', 'cluster-autoscaler-priority-expander', { data: { priorities } }),
    ]);

  test.each([
    ['10:\n  - .*\n50:\n  - (?i)arm\n20:\n', [10, 50, 10]],
    ['0: [86]\n-1: [^pool]\n-5: [Arm]', [-1, -2, 0]],
    ['2000000000: [x86]\n7: [Arm]', [0, 1, 2]],
    ['1000: [.*]', [0, 0, 0]],
  ])('the priority ConfigMap %j becomes the priorities %j', async (text, priorities) => {
    const { pools, values } = await importPriorities(text);
    expect(pools.map(({ priority }) => priority)).toEqual(priorities);
    expect(values.autoscaler.extraArgs.expander).toBe('grpc,least-waste');
  });

  test.each(['high: [a]', '1: ["[[:alpha:]]"]', '1: [', ''])(
    'the priority ConfigMap %j is named, and left to the autoscaler',
    async (text) => {
      const { values, stdout } = await importPriorities(text);
      expect(stdout).toContain('whose priorities cannot be read here');
      expect(values.autoscaler.extraArgs.expander).toBe('priority,grpc,least-waste');
    },
  );

  test('flags in a shell script are found', async () => {
    const script = `# start\nexec ./cluster-autoscaler \\\n  --nodes="0:$MAX:cx23:fsn1:a" \\\n  --v=2`;
    const env = [cloudInit, { name: 'MAX', value: '3' }];
    const { pools, values } = await importOf([
      deployment({ command: ['/bin/sh', '-ec'], args: [script], env }),
    ]);
    expect(pools).toMatchObject([{ name: 'a', max: 3 }]);
    expect(values.autoscaler.extraArgs).toEqual({ v: '2' });
  });

  const configFile = { name: 'HCLOUD_CLUSTER_CONFIG_FILE', value: '/config/cluster.json' };

  test.each([
    [{ mountPath: '/config/' }, { secret: { secretName: 'c' } }, 'cluster.json'],
    [{ mountPath: '/config/cluster.json', subPath: 'k' }, { secret: { secretName: 'c' } }, 'k'],
    [
      { mountPath: '/config' },
      {
        projected: {
          sources: [{ secret: { name: 'c', items: [{ key: 'k', path: 'cluster.json' }] } }],
        },
      },
      'k',
    ],
  ])('a cluster config that is mounted as %j is found', async (mount, volume, key) => {
    const { pools } = await importOf([
      deployment(
        { env: [configFile], volumeMounts: [{ name: 'v', ...mount }] },
        { volumes: [{ name: 'v', ...volume }] },
      ),
      object('Secret', 'c', { stringData: { [key]: clusterConfig() } }),
    ]);
    expect(pools[0].userData).toEqual(Buffer.from(JOIN));
  });

  test('a mounted Secret that is not in the input is named', async () => {
    const volumeMounts = [
      { name: 'other', mountPath: '/etc/other' },
      { name: 'v', mountPath: '/config' },
    ];
    const volumes = volumeMounts.map(({ name }) => ({
      name,
      secret: { secretName: `${name}-files` },
    }));
    const { stderr } = await importOf([
      deployment({ env: [configFile], volumeMounts }, { volumes }),
    ]);
    expect(stderr).toMatch(/from key cluster.json of Secret v-files, which .* secret\/v-files/);
  });

  test.each([
    [{ env: [fromSecret('HCLOUD_CLOUD_INIT', 'join')] }, LEGACY, 'key k of Secret join'],
    [{ envFrom: [{ secretRef: { name: 'all' } }] }, LEGACY, 'variables from Secret all'],
    [{ env: [configFile] }, configured(), 'reads /config/cluster.json'],
  ])(
    'what the input lacks comes from the environment, or is asked for (%#)',
    async (container, env, ask) => {
      expect((await importOf([deployment(container)])).stderr).toContain(ask);
      expect((await importOf([deployment(container)], env)).pools[0].userData).toEqual(
        Buffer.from(JOIN),
      );
    },
  );

  test.each([
    ['kind: Service', 'no Deployment that runs with --nodes'],
    ['a: &a [*a, *a]', 'stdin has too many aliases'],
    ['data: | SECRET\n  a', 'stdin:1: Not valid YAML'],
    [`${stringify(deployment({}))}---\n${stringify(deployment({}))}`, 'several autoscalers'],
  ])('input without exactly one autoscaler is refused (%#)', async (input, cause) => {
    expect((await runImport(['--deployment', '-'], {}, { input })).stderr).toContain(cause);
  });
});
