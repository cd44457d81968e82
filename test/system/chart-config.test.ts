import { readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { CHART, JOIN, renderChart, umbrellaChart, valuesWith } from '../support/chart.ts';
import { runCli, tempDir, writeConfig } from '../support/cli.ts';
import { hasPrograms } from '../support/programs.ts';
import { filesOf } from '../support/volumes.ts';

const IMAGE = { image: valuesWith().image };

/** The path of the config as the provider would find it. `secrets` are the user's own. */
async function mountedConfig(chart, secrets = {}) {
  const volume = chart.template.spec.volumes.find(({ name }) => name === 'config');
  const files = await filesOf(volume, (kind, name) => chart.find(kind, name) ?? secrets[name]);
  return writeConfig(files['pools.yaml'], files);
}

const secretOf = (files) => ({
  data: Object.fromEntries(
    Object.entries(files).map(([name, content]) => [name, Buffer.from(content).toString('base64')]),
  ),
});

// Helm sorts the pools.
const byName = (file) => {
  const { config } = loadConfig(file);
  return { ...config, pools: Object.fromEntries(config.pools.map((pool) => [pool.name, pool])) };
};

const AWKWARD = `
cluster: "2024"
x-small: &small { max: 3, serverType: CX23 }
importServerLabels: [example.com/]
defaults:
  image: 123456789012
  location: [FSN1, nbg1, fsn1]
  bootstrap: k3s
  network: 9007199254740991
  firewalls: [nodes, 10000000]
  labels: { tier: base, gone: "yes" }
  taints: ["base:NoSchedule"]
  kubelet: { kubeReserved: { cpu: 0.5, memory: 300Mi } }
  userData: "#cloud-config\\r\\nruncmd: [\\"echo {{ .Values }} é\\"]\\r\\n\\n\\n"
pools:
  inherits: *small
  a.b:
    <<: *small
    serverType: [cx33, CPX32, cx33]
    labels: { version: "1.10", spot: "true", abc.io/l1: "", gone: null }
    autoscaling: { scaleDownUtilizationThreshold: 0.25, scaleDownUnneededTime: 5m }
    userData: |
      #!/bin/sh
      echo own
  required:
    max: 9
    serverType: { architecture: [amd64], minCores: 2, minMemory: 8Gi, exclude: [CPX62] }
    spread: location
    maxMonthlyCost: 400.5
  removes:
    <<: *small
    location: hel1
    network: null
    taints: null
    firewalls: { nodes: null }
    kubelet: { kubeReserved: { cpu: null } }
    userDataFile: other.yaml
`;

describe.runIf(hasPrograms('helm'))("the chart's config", () => {
  const files = { 'other.yaml': JOIN };
  const renderAwkward = () => renderChart([AWKWARD, { ...IMAGE, userDataSecret: 'mine' }]);

  test('a pools file means the same as values as it does on its own', async () => {
    const mounted = await mountedConfig(await renderAwkward(), { mine: secretOf(files) });
    expect(byName(mounted)).toEqual(byName(writeConfig(AWKWARD, files)));
  });

  test('it means the same in a values file of an umbrella chart', async () => {
    const own = { ...parse(AWKWARD, { merge: true }), ...IMAGE, userDataSecret: 'mine' };
    const values = { global: { a: 1 }, 'hcloud-pools': { ...own, enabled: true } };
    const chart = await renderChart(values, [], umbrellaChart({}));
    const mounted = await mountedConfig(chart, { mine: secretOf(files) });
    expect(byName(mounted)).toEqual(byName(writeConfig(AWKWARD, files)));
  });

  test("check takes a values file, with every one of the chart's own values", async () => {
    const values = { ...parse(readFileSync(join(CHART, 'values.yaml'), 'utf8')), ...valuesWith() };
    const file = writeConfig(JSON.stringify({ ...values, enabled: true, global: {} }));
    const { code, stderr } = await runCli(['check', '--config', file]);
    expect(code, stderr).toBe(0);
  });

  /** Installs `file` as values, with its whole folder in the Secret, as `--from-file=DIR` does. */
  async function expectToWorkAsValues(file) {
    const folder = dirname(file);
    const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
    const mine = secretOf({
      ...Object.fromEntries(entries.map(({ name }) => [name, readFileSync(join(folder, name))])),
      'pools.yaml': 'an older copy',
    });
    const values = [readFileSync(file, 'utf8'), { ...IMAGE, userDataSecret: 'mine' }];
    expect(byName(await mountedConfig(await renderChart(values), { mine }))).toEqual(byName(file));
  }

  test.each(
    readdirSync('examples', { recursive: true }).filter((path) => path.endsWith('pools.yaml')),
  )('examples/%s works as values', (path) => expectToWorkAsValues(join('examples', path)));

  test("the README's config and Helm arguments give the provider that config", async () => {
    const readme = readFileSync('README.md', 'utf8');
    const file = writeConfig(/^```yaml\n(.*?)^```/ms.exec(readme)[1], { 'join.yaml': JOIN });
    const args = /^helm .*? (-f .*?)\n```/ms
      .exec(readme)[1]
      .replace(/\w+\.yaml/g, (name) => join(dirname(file), name))
      .split(/[\s\\]+/);
    expect(byName(await mountedConfig(await renderChart([], args)))).toEqual(byName(file));
  });

  test('a file with a BOM and CRLF works as values', () =>
    expectToWorkAsValues(writeConfig(`\uFEFF${AWKWARD.replaceAll('\n', '\r\n')}`, files)));

  test('what import writes works as values', async () => {
    const out = join(tempDir(), 'pools');
    const nodes = '--nodes=1:10:CPX21:FSN1:on:[abc.io/services,version=1.10,spot=yes,y=010]';
    const { code, stderr } = await runCli(
      ['import', nodes, '--cluster=2024', '--bootstrap=k3s', `--out=${out}`],
      { env: { HCLOUD_CLOUD_INIT: btoa(JOIN), HCLOUD_IMAGE: '123456789012' } },
    );
    expect(code, stderr).toBe(0);
    await expectToWorkAsValues(join(out, 'pools.yaml'));
  });

  test("a pool's inline user-data replaces a default file", async () => {
    const values = valuesWith({ a: { max: 1 }, b: { max: 1, userData: 'own' } });
    values.defaults = { ...values.defaults, userData: undefined, userDataFile: 'other.yaml' };
    const chart = await renderChart({ ...values, userDataSecret: 'mine' });
    const { pools } = byName(await mountedConfig(chart, { mine: secretOf(files) }));
    expect([String(pools.a.userData), String(pools.b.userData)]).toEqual([JOIN, 'own']);
  });

  test('extraStartupTaints reach the provider', async () => {
    const autoscaler = { extraStartupTaints: ['example.com/agent-not-ready'] };
    const chart = await renderChart(valuesWith(undefined, { autoscaler }));
    const { config } = loadConfig(await mountedConfig(chart));
    expect(config.extraStartupTaints).toEqual(autoscaler.extraStartupTaints);
  });

  test('user-data is in no object but a Secret', async () => {
    const { objects } = await renderChart(valuesWith({ a: { max: 1, userData: JOIN } }));
    const holders = objects.filter((object) =>
      ['join-secret', btoa(JOIN)].some((text) => JSON.stringify(object).includes(text)),
    );
    expect(holders.map(({ kind }) => kind)).toEqual(['Secret']);
  });

  test('an edit of the pools or the user-data leaves the pod as it is', async () => {
    const before = await renderChart(valuesWith({}, { defaults: {} }));
    const after = await renderChart(valuesWith({ a: { max: 1, userData: 'own' } }));
    expect(after.template).toEqual(before.template);
    expect(JSON.stringify(after.template)).not.toContain('subPath');
  });

  test('an existing ConfigMap is mounted in place of our own', async () => {
    const chart = await renderChart({ ...IMAGE, existingConfigMap: 'mine' });
    const mine = { data: { 'pools.yaml': AWKWARD } };
    expect(readFileSync(await mountedConfig(chart, { mine }), 'utf8')).toBe(AWKWARD);
    expect(chart.find('ConfigMap', 'hcloud-pools')).toBeUndefined();
  });

  test.each([
    ['pools: { workers: { labels: { version: 1.10 } } }', /labels\/version.*quote/],
    ['defaults: { nodeLabels: { spot: true } }', /nodeLabels\/spot.*quote/],
    ['defaults: { taints: [{ key: a, value: 1.10, effect: NoSchedule }] }', /value.*quote/],
    ['defaults: { labels: { on: a } }', /quote/],
    ['pools: { no: { max: 1 } }', /quote/],
    ['defaults: { image: 9007199254740993 }', /defaults\/image/],
    ['pools: { workers: { labels: { abc.io/l1: } } }', /abc.io\/l1 is null.*write ""/],
    ['pools: { spare: }', /pools.spare is null/],
    ['pools: { workers: { lables: [a] } }', /lables/],
    [
      'pools: { workers: { serverType: null } }\ndefaults: { serverType: null }',
      /serverType is missing/,
    ],
    [
      '{ userDataSecret: a, defaults: { userDataFile: join.yaml } }',
      /both userData and userDataFile/,
    ],
    ['pools: { workers: { userDataFile: join.yaml } }', /name the Secret in userDataSecret/],
    ['{ userDataSecret: a, pools: { workers: { userDataFile: a/b } } }', /userDataFile/],
    ['existingConfigMap: mine', /would be ignored/],
    ['cluster: ""', /cluster/],
    ['image: { repository: "" }', /Set image.repository/],
    ['enabled: false', /condition: hcloud-pools.enabled/],
    ['fullnameOverride: My Pools', /fullnameOverride/],
    ['replicaCount: 2', /replicaCount/],
    ['autoscaler: { extraArgs: { leader-elect: false } }', /leader-elect/],
    ['autoscaler: { extraArgs: { --v: 4 } }', /--v/],
  ])('%s is refused with its cause', async (values, cause) => {
    const { stderr = 'accepted' } = await renderChart([valuesWith(), values]).catch((e) => e);
    expect(stderr).toMatch(cause);
  });

  test('a refusal does not quote user-data', async () => {
    const values = valuesWith({ a: { max: 1, userDataFile: JOIN } });
    const error = await renderChart(values).catch((error) => error);
    expect(error.message).toContain('userDataFile');
    expect(error.message).not.toContain('join-secret');
  });
});
