import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { formatTaint } from '../../src/pools/taints.ts';
import { aPool } from '../support/pools.ts';
import { USER_DATA, configWith, load, poolWith, write } from './support.ts';

describe('values', () => {
  test('a pool with only the required keys gets safe defaults', () => {
    expect(poolWith('')).toEqual(aPool({ name: 'p' }));
  });

  test.each([
    '2',
    '1.10',
    '010',
    'true',
    'True',
    'no',
    '1e3',
    '0x1F',
    '2024-01-01',
    '9'.repeat(25),
  ])('the label value %s stays as typed, in a map, a list and a taint', (typed) => {
    const pool = poolWith(
      `labels: {a: ${typed}}\nnodeLabels: [b=${typed}]\ntaints: [{key: c, value: ${typed}, effect: NoSchedule}]`,
    );
    expect([pool.labels.a, pool.nodeLabels.b, pool.taints[0].value]).toEqual([typed, typed, typed]);
  });

  test.each(['[a, b=]', '{a, b}', '{a: "", b: ""}', '\n  a:\n  b:', '\n  - a\n  - b:'])(
    'labels: %j have empty values',
    (labels) => expect(poolWith(`labels: ${labels}`).labels).toEqual({ a: '', b: '' }),
  );

  test('names and ids that look like numbers stay text, and pools keep their order', () => {
    const { cluster, pools } = load(
      configWith('network: 007\nimage: 123456789012\nsshKeys: [1e3, 42]').replace('prod', '1.10') +
        '  1.10:\n  1.1:\n  010:\n  7:\n',
    );
    expect(cluster).toBe('1.10');
    expect(pools.map(({ name }) => name)).toEqual(['p', '1.10', '1.1', '010', '7']);
    expect(pools[0]).toMatchObject({
      network: '007',
      image: { amd64: '123456789012' },
      sshKeys: ['1e3', '42'],
    });
  });

  test("names that JavaScript's objects also have are ordinary names", () => {
    const { pools } = load(
      configWith('labels: {constructor: a, toString: b}') + '  constructor:\n',
    );
    expect(Object.entries(pools[0].labels)).toEqual([
      ['constructor', 'a'],
      ['toString', 'b'],
    ]);
    expect(pools[1].name).toBe('constructor');
  });

  test('types and locations may be in any case, and a repeat counts once', () => {
    expect(poolWith('serverType: [CX23, cpx22, cx23]\nlocation: NBG1')).toMatchObject({
      serverTypes: ['cx23', 'cpx22'],
      locations: ['nbg1'],
    });
  });

  test('numbers and booleans may be quoted, and durations become milliseconds', () => {
    const pool = poolWith(
      'max: "7"\npublicIPv4: no\nkeepPaidHour: "True"\n' +
        'autoscaling: {scaleDownUnneededTime: 1h1.5m10s, scaleDownUnreadyTime: 0, scaleDownUtilizationThreshold: .5}',
    );
    expect(pool).toMatchObject({ max: 7, publicIPv4: false, keepPaidHour: true });
    expect(pool.autoscaling).toEqual({
      scaleDownUnneededTime: 3_700_000,
      scaleDownUnreadyTime: 0,
      scaleDownUtilizationThreshold: 0.5,
    });
  });

  test('max: 0 lets a pool shrink below its min', () => {
    expect(poolWith('max: 0', 'min: 2')).toMatchObject({ min: 0, max: 0 });
  });

  test('a subnet is given by its first address', () => {
    expect(poolWith('network: n\nsubnet: 10.0.19.5/20').subnet).toBe('10.0.16.0/20');
  });

  test('a label that a kubelet may not set is valid', () => {
    expect(poolWith('labels: [node-role.kubernetes.io/worker]').labels).toEqual({
      'node-role.kubernetes.io/worker': '',
    });
  });

  test('a pool may set the zone label when the platform does not', () => {
    const pool = poolWith('zoneLabel: false\nnodeLabels: [topology.kubernetes.io/zone=a]');
    expect(pool.nodeLabels).toEqual({ 'topology.kubernetes.io/zone': 'a' });
  });
});

describe('defaults', () => {
  test.each(['labels', 'serverLabels', 'nodeLabels'])('%s add up across forms', (key) => {
    const expected = { a: '', b: '2', d: '' };
    expect(poolWith(`${key}: {b: 2, c: null, d: ""}`, `${key}: [a, b=1, c]`)[key]).toEqual(
      expected,
    );
    expect(poolWith(`${key}: [b=2, {c: ~}, d]`, `${key}: {a: "", b: 1, c: 1}`)[key]).toEqual(
      expected,
    );
  });

  test.each([
    ['["c:NoExecute"]', ['a=1:NoSchedule', 'a:NoExecute', 'c:NoExecute']],
    ['{key: a, value: 2, effect: NoSchedule}', ['a=2:NoSchedule', 'a:NoExecute']],
    ['{a: null, c: "3:NoSchedule", d: NoExecute}', ['c=3:NoSchedule', 'd:NoExecute']],
    ['[{"a:NoExecute": null}]', ['a=1:NoSchedule']],
    ['{key: a, value: , effect: NoSchedule}', ['a:NoSchedule', 'a:NoExecute']],
    ['null', []],
  ])('taints: %s merges by key and effect', (taints, expected) => {
    const pool = poolWith(`taints: ${taints}`, 'taints: ["a=1:NoSchedule", "a:NoExecute"]');
    expect(pool.taints.map(formatTaint)).toEqual(expected);
  });

  test.each([
    ['[c, a]', ['a', 'b', 'c']],
    ['c', ['a', 'b', 'c']],
    ['{a: null, c: true}', ['b', 'c']],
    ['[c, {a: null}]', ['b', 'c']],
    ['null', []],
    ['', ['a', 'b']],
  ])('firewalls: %s over [a, b] gives %j, as do keys', (own, expected) => {
    const pool = poolWith(
      `firewalls: ${own}\nsshKeys: ${own}`,
      'firewalls: [a, b]\nsshKeys: [a, b]',
    );
    expect([pool.firewalls, pool.sshKeys]).toEqual([expected, expected]);
  });

  test('kubelet settings merge one by one', () => {
    const pool = poolWith(
      'kubelet: {maxPods: null, kubeReserved: {cpu: null, memory: 1.5Gi}, systemReserved: null}',
      'kubelet: {maxPods: 50, kubeReserved: {cpu: 1, pid: 100}, systemReserved: {cpu: 1}, evictionHard: {memory.available: 5%}}',
    );
    expect(pool.kubelet).toEqual({
      kubeReserved: { pid: '100', memory: '1.5Gi' },
      systemReserved: {},
      evictionHard: { 'memory.available': '5%' },
    });
  });

  test('any other key replaces the default, and null removes it', () => {
    const pool = poolWith(
      'image: {arm64: arm}\nautoscaling: {scaleDownUnreadyTime: 1s}\nnetwork: null\nuserData: own',
      'network: k8s\nautoscaling: {scaleDownUnneededTime: 1s}',
    );
    expect(pool.image).toEqual({ arm64: 'arm' });
    expect(pool.autoscaling).toEqual({ scaleDownUnreadyTime: 1000 });
    expect(pool.network).toBeUndefined();
    expect(String(pool.userData)).toBe('own');
  });
});

describe('files', () => {
  test('anchors under x- keys merge, the first map and own keys winning', () => {
    const anchors =
      'x-a: &a {min: 1, max: 3, labels: &l {v: 1.10}}\nx-b: &b {min: 2, network: n}\n';
    const [pool] = load(anchors + configWith('max: 4\n<<: [*a, *b]\nnodeLabels: *l')).pools;
    expect(pool).toMatchObject({ min: 1, max: 4, network: 'n', nodeLabels: { v: '1.10' } });
  });

  test.each([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['a BOM', (text) => `\uFEFF${text}`],
    ['document markers', (text) => `---\n${text}---\n# the end\n`],
    ['a YAML 1.1 directive', (text) => `%YAML 1.1\n---\n${text}`],
  ])('a file with %s gives the same config', (_, save) => {
    const clean = configWith(
      '<<: {min: 1}\nlabels:\n  a: no\nuserData: |\n  #!/bin/sh\n\n  echo é',
    );
    expect(load(save(clean))).toEqual(load(clean));
  });

  test('a shared user-data file is read once, byte for byte, from beside the config', () => {
    const bytes = Buffer.from([0x1f, 0x8b, 0xff, 0x0d, 0x0a]);
    const file = write(configWith('') + '  q: {userDataFile: ./sub/../join.yaml}\n', {
      'join.yaml': bytes,
    });
    const { config, files } = loadConfig(file);
    expect(config.pools[0].userData).toEqual(bytes);
    expect(config.pools[1].userData).toBe(config.pools[0].userData);
    expect(files).toEqual([file, join(dirname(file), 'join.yaml')]);
  });

  test('user-data files may be left unread', () => {
    const file = write(configWith('userDataFile: absent.yaml'));
    expect(loadConfig(file, { userData: false }).config.pools[0].userData).toHaveLength(0);
  });

  test('200 pools may share one anchor', () => {
    const more = Array.from({ length: 200 }, (_, i) => `  p${i}: {<<: *all, max: 25}\n`).join('');
    const { pools } = load(`x-all: &all {labels: [a]}\n${configWith('')}${more}`);
    expect(pools).toHaveLength(201);
    expect(pools[200]).toMatchObject({ labels: { a: '' }, userData: Buffer.from(USER_DATA) });
  });
});
