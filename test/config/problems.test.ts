import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { tempDir, writeConfig } from '../support/cli.ts';
import { STARTUP_TAINT } from '../../src/pools/taints.ts';
import { configWith, problemsOf } from './support.ts';

const one = (pattern) => [expect.stringMatching(pattern)];

test.each([
  ['taints: [{key: a, effect: NoSchedule, operator: Equal}, b:noschedule]', '[0].operator', '[1]'],
  ['labels: {a: [1], b: x y}', '.a', '.b'],
])('an entry of the wrong form hides no other problem in %s', (keys, first, second) => {
  expect(problemsOf(configWith(keys))).toEqual([
    expect.stringContaining(`${first}: `),
    expect.stringContaining(`${second}: `),
  ]);
});

test.each([
  ['lables: [a]', 'lables', 'Did you mean labels?'],
  ['instance_type: cx23', 'instance_type', 'Did you mean serverType?'],
  ['constructor: 1', 'constructor', 'The keys here are min, max'],
  ['token: abc', 'token', 'HCLOUD_TOKEN'],
  ['kubelet: {maxpods: 5}', 'kubelet.maxpods', 'Did you mean maxPods?'],
  ['image: {amd: a}', 'image.amd', 'Did you mean amd64?'],
  ['image: {}', 'image', 'amd64, arm64 or both'],
  ['image: null', 'image', 'Missing'],
  ['bootstrap: k8s', 'bootstrap', 'one of kubeadm, k3s'],
  ['max: 1.5', 'max', 'whole number'],
  ['min: -1', 'min', 'whole number'],
  ['min: 11', 'min', '11 is above max'],
  ['serverType: []', 'serverType', 'such as cx23'],
  ['serverType: cx23, cx33', 'serverType', '[cx23, cpx22]'],
  ['location: [fsn1, [a]]', 'location[1]', 'such as fsn1'],
  ['publicIPv4: maybe', 'publicIPv4', 'true or false'],
  ['publicIPv4: false\npublicIPv6: false', 'publicIPv4', 'needs an address'],
  ['subnet: 10.0.0.0/24', 'subnet', 'Also set network'],
  ['subnet: 10.0.0.0\nnetwork: n', 'subnet', '10.0.1.0/24'],
  ['firewalls: [a, b, c, d, e, f]', 'firewalls', 'Hetzner allows 5'],
  ['placementGroup: g\nmax: 11', 'placementGroup', 'placementGroup: auto'],
  [`labels: {a: ${'x'.repeat(64)}}`, 'labels.a', 'not 64 characters'],
  ['labels: [Abc.io/a]', 'labels[0]', 'lower-case domain'],
  ['labels: [a/b/c]', 'labels[0]', 'not "b/c"'],
  ['labels: ["a=$(id)"]', 'labels[0]', 'value of a'],
  ['labels: {a: [b]}', 'labels.a', 'one value'],
  ['labels: {__proto__: a}', 'labels', '"__proto__" cannot be a key'],
  ['labels: [a=1, a=2]', 'labels[1]', 'listed twice'],
  ['labels: {a: 1, a: 2}', 'labels.a', 'Also on line 13'],
  ['labels: [hcloud-pools/cluster=b]', 'labels[0]', 'is reserved for hcloud-pools'],
  ['serverLabels: [hcloud/node-group=q]', 'serverLabels[0]', "always the pool's name"],
  ['nodeLabels: [kubernetes.io/arch=arm64]', 'nodeLabels[0]', 'platform sets kubernetes.io/arch'],
  ['labels: [hetzner.cloud/a]', 'labels[0]', 'Use nodeLabels'],
  ['nodeLabels: [a=1]\nlabels: [a=2]', 'nodeLabels[0]', 'a is "2" in pools.p.labels'],
  ['serverLabels: [a=1]\nlabels: [a=2]', 'serverLabels[0]', 'a is "2" in pools.p.labels'],
  ['taints: [a=b]', 'taints[0]', 'key=value:Effect'],
  ['taints: [{key: a, efect: NoSchedule, effect: NoSchedule}]', 'taints[0].efect', 'mean effect?'],
  ['taints: ["a b:NoSchedule"]', 'taints[0]', 'As a key'],
  ['taints: ["a=1:NoSchedule", "a=2:NoSchedule"]', 'taints[1]', 'listed twice'],
  [`taints: ["${STARTUP_TAINT.key}:NoSchedule"]`, 'taints[0]', 'removes this taint itself'],
  ['kubelet: {kubeReserved: {memory: 300MB}}', 'kubelet.kubeReserved.memory', '300Mi'],
  ['kubelet: {kubeReserved: {memory: 300m}}', 'kubelet.kubeReserved.memory', '300Mi'],
  ['kubelet: {evictionHard: {memory: 1Gi}}', 'kubelet.evictionHard.memory', 'memory.available'],
  ['kubelet: {evictionHard: {pid.available: 101%}}', 'kubelet.evictionHard.pid.available', '100%'],
  [
    'kubelet: {evictionHard: {pid.available: 0}}',
    'kubelet.evictionHard.pid.available',
    'above zero',
  ],
  ['autoscaling: {scaleDownUnneededTime: 300}', 'autoscaling.scaleDownUnneededTime', 'unit'],
  ['autoscaling: {maxNodeProvisionTime: 0s}', 'autoscaling.maxNodeProvisionTime', 'above zero'],
  [
    'autoscaling: {scaleDownUtilizationThreshold: 50}',
    'autoscaling.scaleDownUtilizationThreshold',
    '0 to 1',
  ],
  ['userData: a\nuserDataFile: join.yaml', 'userData', 'Keep one'],
  ['userDataFile: absent.yaml', 'userDataFile', 'absent.yaml: no such file'],
  ['userDataFile: null', 'userDataFile', 'Missing'],
])('%j is refused with its line, its key and a remedy', (keys, key, remedy) => {
  const problems = problemsOf(configWith(keys));
  expect(problems).toEqual([expect.stringContaining(`pools.yaml:13: pools.p.${key}: `)]);
  expect(problems[0]).toContain(remedy);
});

test('every problem is told at once, in the order of the file, user-data included', () => {
  const keys = `maks: 3\nlabels:\n  long: ${'x'.repeat(64)}\n  hcloud/node-group: q\nuserDataFile: talos.yaml`;
  const talos = 'version: v1alpha1\nmachine:\n  type: worker\n  token: SECRET\ncluster: {}\n';
  const problems = problemsOf(
    `${configWith(keys)}  bad name:\n`,
    { 'talos.yaml': talos },
    loadPlan,
  );
  expect(problems.map((line) => line.split(': ', 2).join(' '))).toEqual([
    'pools.yaml:13 pools.p.maks',
    'pools.yaml:15 pools.p.labels.long',
    'pools.yaml:16 pools.p.labels.hcloud/node-group',
    'pools.yaml:17 pools.p.userDataFile',
    'pools.yaml:18 pools.…',
  ]);
  expect(problems[3]).toMatch(/talos/i);
  expect(problems.join()).not.toContain('SECRET');
});

test('nothing that buys a server has a silent default', () => {
  const keys = problemsOf('pools:\n  p:\n').map((line) =>
    line.split(': ')[1].replace('pools.p.', ''),
  );
  expect(keys.sort()).toEqual([
    'bootstrap',
    'cluster',
    'image',
    'location',
    'max',
    'serverType',
    'userDataFile',
  ]);
});

test('a problem in the defaults is told once, with the pools that it affects', () => {
  expect(problemsOf(`${configWith('', 'min: 11')}  q:\n  r: {max: 20}\n`)).toEqual(
    one(/^pools.yaml:9: defaults.min: .* \(pools p, q\)$/),
  );
});

test('a problem behind an alias points at the line to edit', () => {
  expect(problemsOf(`x-a: &a\n  min: few\n${configWith('<<: *a')}`)).toEqual(
    one(/^pools.yaml:2: pools.p.min: /),
  );
});

test('pools that share a named placement group must fit in it together', () => {
  const withSecond = (max) => `${configWith('max: 6', 'placementGroup: g')}  q: {max: ${max}}\n`;
  expect(problemsOf(withSecond(4))).toEqual([]);
  expect(problemsOf(withSecond(5))).toEqual(one(/pools p, q may put 11 in this one/));
  expect(problemsOf(configWith('max: 50\nplacementGroup: auto'))).toEqual([]);
});

test("a server label may differ from a Node's, unless it is imported", () => {
  const config = configWith('nodeLabels: [a.io/x=1]\nserverLabels: [a.io/x=2]');
  expect(problemsOf(config)).toEqual([]);
  expect(problemsOf(`${config}importServerLabels: [a.io/]`)).toEqual(one(/:14: .*Keep one/));
});

test.each([
  ['', /Write a map with the keys cluster and pools/],
  ['- a', /Write a map with the keys cluster and pools/],
  [`${configWith('')}---\ncluster: b`, /:15: A second YAML document/],
  [configWith('min: 1').replace('    min', '\tmin'), /:13: .*not tabs/],
  [configWith('').replace(': ', ':\u00a0'), /:1: .*no-break space/],
  [configWith('').replace('prod', ''), /:1: cluster: Missing/],
  [configWith('labels: *absent'), /:13: pools.p.labels: No anchor/],
  [configWith('labels: &self [*self]'), /No anchor/],
  [Buffer.from(`\uFEFF${configWith('')}`, 'utf16le'), /Save it as UTF-8/],
])('a file that is no config says why (%#)', (yaml, cause) => {
  expect(problemsOf(yaml)).toEqual(one(cause));
});

test.each([
  'userData: | SECRET\n  a',
  'userData: "join \\SECRET"',
  'userData: !SECRET a',
  'userData: *SECRET',
  'userData: join --token: SECRET: x',
  'userData:\n  SECRET: a\n  SECRET: b',
  'userData: |\n  #!/bin/sh\nK3S_TOKEN=SECRET sh: x',
  'userData: |\n    #!/bin/sh\n  join SECRET',
  'userDataFile: |\n  #!/bin/sh\n  join SECRET',
  'labels: a\n  join SECRET\nuserData: a',
])('a mistake around inline user-data is told without quoting it: %j', (keys) => {
  const message = problemsOf(configWith(keys)).join('\n');
  expect(message).toMatch(/^pools.yaml:1[3-5]: /);
  expect(message).not.toContain('SECRET');
});

test.each([
  ['labels: {"a b": c}', 'pools.p.labels."a b": As a key'],
  ['nodeLabels: [{"größe": c}]', 'pools.p.nodeLabels[0]."größe": As a key'],
  ['labels: {"a\\e[2J": c}', 'pools.p.labels."a\\u001b[2J": As a key'],
  ['taints: {"a b": NoSchedule}', 'pools.p.taints."a b": As a key'],
  ['kubelet: {maxPods 50}', 'pools.p.kubelet."maxPods 50": Unknown key'],
  ['labels: [spot gpu]', 'not "spot …"'],
])('%s names the key', (keys, text) => {
  expect(problemsOf(configWith(keys))).toEqual([expect.stringContaining(text)]);
});

test.each([
  ['image: ubuntu-24.04', /image: Unknown key/],
  ['token: SECRET', /token: .*HCLOUD_TOKEN/],
])("%s is not taken for the chart's value of that name", (line, message) => {
  expect(problemsOf(`${line}\n${configWith('')}`)).toEqual(one(message));
});

describe('limits', () => {
  test('a file that never ends, or never starts, is refused', () => {
    const pipe = join(tempDir(), 'pipe');
    execFileSync('mkfifo', [pipe]);
    expect(problemsOf(configWith('userDataFile: /dev/zero'))).toEqual(one(/limit of 1 MiB/));
    expect(() => loadPlan(writeConfig(configWith(`userDataFile: ${pipe}`)))).toThrow('is empty');
    expect(() => loadConfig('/dev/zero')).toThrow('limit of 1 MiB');
  });

  test.each(['', configWith(''), `${configWith('')}...\n%YAML 1.2\n`])(
    'endless errors end at the first, case %#',
    (start) => {
      expect(problemsOf(start + ']'.repeat(900_000))).toEqual(one(/Not valid YAML/));
    },
  );

  test('the defaults count once for each pool', () => {
    const labels = Array.from({ length: 60_000 }, (_, i) => `l${i}`).join();
    const more = Array.from({ length: 999 }, (_, i) => `  p${i}:\n`).join('');
    expect(problemsOf(configWith('', `labels: [${labels}]`) + more)).toEqual(
      one(/defaults: Over the limit of 500000 values, .* each of the 1000 pools/),
    );
  });

  test('more than 100 prefixes to import are refused', () => {
    const prefixes = `importServerLabels: [${'a,'.repeat(101)}]\n`;
    expect(problemsOf(prefixes + configWith(''))).toEqual(one(/at most 100/));
  });

  test('aliases that multiply are refused before they are written out', () => {
    const levels = Array.from({ length: 30 }, (_, i) => `x-${i + 1}: &a${i + 1} [*a${i}, *a${i}]`);
    expect(problemsOf(['x-0: &a0 [a]', ...levels].join('\n'))).toEqual(
      one(/limit of 500000 values/),
    );
  });

  test('a file over 1 MiB is refused', () => {
    const big = '#'.repeat(4 * 1024 ** 2 + 1);
    expect(problemsOf(big)).toEqual(one(/limit of 1 MiB/));
    expect(problemsOf(configWith(''), { 'join.yaml': big })).toEqual(one(/:8: .*limit of 1 MiB/));
  });

  test('more than 1000 pools are refused', () => {
    const more = Array.from({ length: 1000 }, (_, i) => `  p${i}:\n`).join('');
    expect(problemsOf(configWith('') + more)).toEqual(one(/1001 pools are over the limit/));
  });

  test.each(['- ', '? ', '[', '{', '{a: [', 'a: '])(
    'endless nesting of %j is refused',
    (opening) => {
      const yaml = `${opening.repeat(800_000 / opening.length)}a\nb: c`;
      expect(problemsOf(yaml)).toEqual(one(/^pools.yaml:1: .*too deeply/));
    },
  );
});
