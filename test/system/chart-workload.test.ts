import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { KNOWN_STARTUP_TAINT_KEYS } from '../../src/pools/taints.ts';
import { CHART, helm, renderChart, valuesWith } from '../support/chart.ts';
import { hasPrograms } from '../support/programs.ts';

const render = (others = {}, args = []) => renderChart(valuesWith(undefined, others), args);

const valuesOfFlag = ({ autoscaler }, flag) =>
  autoscaler.args.filter((arg) => arg.startsWith(`--${flag}=`)).map((arg) => arg.split('=')[1]);

describe.runIf(hasPrograms('helm'))("the chart's workload", () => {
  test.each(['sidecar', 'standalone'])('passes helm lint in %s mode', async (mode) => {
    const values = valuesWith(undefined, { mode, podMonitor: { enabled: true } });
    expect(await helm(['lint', '--strict', CHART], [values])).toContain('0 chart(s) failed');
  });

  test("has the package's version, for the chart and the image", async () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(await helm(['show', 'chart', CHART])).toContain(`\nversion: ${version}\n`);
    expect((await render()).provider.image).toBe(`registry.example.com/hcloud-pools:${version}`);
  });

  test.each([
    ['1.30.0', 'v1.30.'],
    ['v1.31.4+k3s1', 'v1.31.'],
    ['v1.34.1+rke2r1', 'v1.34.'],
    ['1.35.0', 'v1.35.'],
    ['1.36.0-rc.1', 'v1.36.'],
    ['1.37.1', 'v1.37.'],
    ['1.38.0', 'v1.37.'],
  ])('Kubernetes %s gets an autoscaler %sx', async (version, tag) => {
    const { autoscaler } = await render({}, [`--kube-version=${version}`]);
    expect(autoscaler.image).toContain(`/cluster-autoscaler:${tag}`);
  });

  test('a cluster newer than the chart gets its newest autoscaler, or the tag that is set', async () => {
    const imageWith = async (tag) =>
      (await render({ autoscaler: { image: { tag } } }, ['--kube-version=1.99.0'])).autoscaler
        .image;
    expect(await imageWith('')).toContain(':v1.37.');
    expect(await imageWith('v1.99.0')).toContain(':v1.99.0');
  });

  test('a cluster whose autoscaler lacks our flags is refused', async () => {
    await expect(render({}, ['--kube-version=1.29.9'])).rejects.toThrow('>=1.30');
  });

  test('extra arguments add to, replace and remove the defaults', async () => {
    const extraArgs = {
      expander: 'price',
      'frequent-loops-enabled': null,
      'max-nodes-total': 1000000,
      'skip-nodes-with-local-storage': false,
      'startup-taint': ['a', 'b: #c'],
    };
    const { autoscaler } = await render({ autoscaler: { extraArgs } });
    expect(autoscaler.args.slice(4 + KNOWN_STARTUP_TAINT_KEYS.length)).toEqual([
      '--enforce-node-group-min-size=true',
      '--expander=price',
      '--kube-client-burst=40',
      '--kube-client-qps=20',
      '--max-node-provision-time=25m',
      '--max-nodes-total=1000000',
      '--node-info-cache-expire-time=1m',
      '--scale-down-delay-type-local=true',
      '--skip-nodes-with-local-storage=false',
      '--startup-taint=a',
      '--startup-taint=b: #c',
    ]);
  });

  const LISTS = { workers: { max: 3, location: ['fsn1', 'nbg1'] } };
  const OURS = ['127.0.0.1:8087'];
  test.each([
    [{}, LISTS, 'grpc,least-waste', OURS],
    [{ expander: 'most-pods' }, LISTS, 'most-pods', []],
    [{ expander: 'priority,least-waste' }, undefined, 'priority,least-waste', []],
    [{ expander: 'priority,most-pods' }, LISTS, 'priority,grpc,most-pods', OURS],
    [{ expander: 'priority' }, { workers: { serverType: { minCores: 2 } } }, 'priority,grpc', OURS],
    [{ expander: 'grpc', 'grpc-expander-url': 'own:1' }, LISTS, 'grpc', ['own:1']],
    [{ expander: null }, LISTS, undefined, []],
  ])(
    'with the flags %j and the pools %j, the expander is %s',
    async (extraArgs, pools, expander, url) => {
      const chart = await renderChart(valuesWith(pools, { autoscaler: { extraArgs } }));
      expect(valuesOfFlag(chart, 'expander')[0]).toBe(expander);
      expect(valuesOfFlag(chart, 'grpc-expander-url')).toEqual(url);
      expect(chart.find('ConfigMap', 'cluster-autoscaler-priority-expander')).toBeUndefined();
    },
  );

  test("the startup taints are the provider's, and those that are added", async () => {
    expect(valuesOfFlag(await render(), 'startup-taint')).toEqual(KNOWN_STARTUP_TAINT_KEYS);
    const extraStartupTaints = ['example.com/warming', KNOWN_STARTUP_TAINT_KEYS[0]];
    expect(
      valuesOfFlag(await render({ autoscaler: { extraStartupTaints } }), 'startup-taint'),
    ).toEqual([...KNOWN_STARTUP_TAINT_KEYS, 'example.com/warming']);
  });

  test.each([
    [['10m'], {}, '25m'],
    [['45m', '1h30m', '3000s'], {}, '1h30m'],
    [['45m'], { 'max-node-provision-time': '30m' }, '45m'],
    [['45m'], { 'max-node-provision-time': '1h' }, '1h'],
    [['20m'], { 'max-node-provision-time': null }, '20m'],
  ])(
    'pools that may take %j to join, with the flags %j, get %s',
    async (times, extraArgs, flag) => {
      const pools = Object.fromEntries(
        times.map((time) => [`p${time}`, { max: 1, autoscaling: { maxNodeProvisionTime: time } }]),
      );
      pools.other = { max: 1, autoscaling: { scaleDownUnneededTime: '2h' } };
      const values = valuesWith(pools, { autoscaler: { extraArgs } });
      const chart = await renderChart(values, ['--kube-version=1.36.0']);
      expect(valuesOfFlag(chart, 'max-node-provision-time')).toEqual([flag]);
    },
  );

  test.each([
    ['v1.34.6', '25m'],
    ['v1.35.3', '45m'],
    ['v1.37.0', '25m'],
    ['custom', '45m'],
  ])('with 45m to join in the defaults, autoscaler %s gets %s', async (tag, expected) => {
    const defaults = { autoscaling: { maxNodeProvisionTime: '45m' } };
    const chart = await renderChart([valuesWith(), { defaults, autoscaler: { image: { tag } } }]);
    expect(valuesOfFlag(chart, 'max-node-provision-time')).toEqual([expected]);
  });

  test.each([
    ['{}', true],
    ['releaseHolds: { enabled: false }', false],
  ])('with %s, whether there is an uninstall hook is %s', async (values, expected) => {
    const { objects } = await renderChart([valuesWith(), values]);
    const hooks = objects.filter(({ metadata }) => metadata.annotations?.['helm.sh/hook']);
    expect(hooks).toHaveLength(expected ? 6 : 0);
  });

  test('releaseHolds.enabled must be a boolean', async () => {
    const rendering = renderChart([valuesWith(), 'releaseHolds: { enabled: auto }']);
    await expect(rendering).rejects.toThrow(/releaseHolds.enabled.*boolean/);
  });

  test.each(['sidecar', 'standalone'])(
    'in %s mode, every object takes the name and the common labels',
    async (mode) => {
      const { objects, find, template } = await render({
        mode,
        fullnameOverride: 'scaler',
        commonLabels: { team: 'infra', release: 'common' },
        autoscaler: { replicas: 2 },
        podMonitor: { enabled: true, labels: { release: 'prometheus' } },
        prometheusRule: { enabled: true },
      });
      const names = objects.map(({ metadata }) => metadata.name);
      expect(names.filter((name) => !name.startsWith('scaler'))).toEqual([]);
      for (const { metadata } of [...objects, template, find('Job').spec.template]) {
        expect(metadata.labels.team).toBe('infra');
      }
      expect(find('PodMonitor').metadata.labels.release).toBe('prometheus');
      expect(find('Deployment').spec.selector.matchLabels).toEqual({
        'app.kubernetes.io/name': 'hcloud-pools',
        'app.kubernetes.io/instance': 'hcloud-pools',
      });
    },
  );

  test('the PrometheusRule holds the rule file', async () => {
    const { find } = await render({ prometheusRule: { enabled: true } });
    expect(find('PrometheusRule').spec).toEqual(
      parse(readFileSync('deploy/monitoring/alerts.yaml', 'utf8')),
    );
  });

  test('an extra volume is mounted only in the container that asks for it', async () => {
    const volume = { name: 'proxy-ca', configMap: { name: 'proxy-ca' } };
    const mount = { name: 'proxy-ca', mountPath: '/etc/proxy-ca' };
    const extraEnv = [{ name: 'GOMEMLIMIT', value: '900MiB' }];
    const { template, provider, autoscaler } = await render({
      extraVolumes: [volume],
      provider: { extraVolumeMounts: [mount] },
      autoscaler: { extraEnv },
    });
    expect(template.spec.volumes).toContainEqual(volume);
    expect(provider.volumeMounts).toContainEqual(mount);
    expect(autoscaler.volumeMounts).not.toContainEqual(mount);
    expect(autoscaler.env).toEqual(extraEnv);
  });

  test('an extra object is taken as written, or as a template if it is a string', async () => {
    const map = {
      kind: 'ExternalSecret',
      metadata: { name: 'a' },
      spec: { token: '{{ .token }}' },
    };
    const text = 'kind: Other\nmetadata: { name: {{ .Release.Name }} }';
    const { find } = await render({ extraObjects: [map, text] });
    expect(find(map.kind)).toEqual({ ...map, metadata: { name: 'a', namespace: 'kube-system' } });
    expect(find('Other').metadata.name).toBe('hcloud-pools');
  });

  test("the autoscaler's container sees neither the token nor the user-data", async () => {
    const { autoscaler, template } = await render();
    const mounted = autoscaler.volumeMounts.map((mount) =>
      template.spec.volumes.find(({ name }) => name === mount.name),
    );
    expect(JSON.stringify([mounted, autoscaler.env])).not.toMatch(/secret/i);
  });

  test('a standalone provider never runs twice, not even during an upgrade', async () => {
    const { find, autoscaler } = await render({ mode: 'standalone', autoscaler: { replicas: 2 } });
    expect(find('Deployment').spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
    expect(autoscaler).toBeUndefined();
  });

  test('in standalone mode, only the metrics port is open to every source', async () => {
    const { find, template, provider } = await render({ mode: 'standalone' });
    const { podSelector, policyTypes, ingress } = find('NetworkPolicy').spec;
    const sourcesByPortName = Object.fromEntries(
      provider.ports.map(({ name, containerPort }) => {
        const rule = ingress.find(({ ports }) => ports.some(({ port }) => port === containerPort));
        return [name, rule.from ?? 'any'];
      }),
    );
    const autoscalerPods = expect.arrayContaining([
      { podSelector: { matchLabels: { app: 'cluster-autoscaler' } } },
    ]);
    expect(sourcesByPortName).toEqual({
      metrics: 'any',
      grpc: autoscalerPods,
      expander: autoscalerPods,
    });
    expect(template.metadata.labels).toMatchObject(podSelector.matchLabels);
    expect(policyTypes).toEqual(['Ingress']);
    expect((await render()).find('NetworkPolicy')).toBeUndefined();
  });

  test.each([[[]], [[{}]]])(
    'autoscalerLabels %j, which would admit any pod, is refused',
    async (autoscalerLabels) => {
      const values = { mode: 'standalone', networkPolicy: { autoscalerLabels } };
      await expect(render(values)).rejects.toThrow('autoscalerLabels');
    },
  );

  test('cert-manager issues the Secret that is mounted, for the name that is dialled', async () => {
    const { find, template } = await render({ mode: 'standalone' });
    const [server, client] = ['server', 'client'].map(
      (side) => find('Certificate', `hcloud-pools-${side}`).spec,
    );
    expect(template.spec.volumes.at(-1).secret.secretName).toBe(server.secretName);
    expect(find('ConfigMap', 'hcloud-pools-cloud-config').data['cloud-config.yaml']).toContain(
      `address: ${server.dnsNames[0]}:${find('Service').spec.ports[0].port}\n`,
    );
    expect(client.issuerRef).toEqual(server.issuerRef);
    expect(find('Issuer', server.issuerRef.name).spec.ca.secretName).toBe(
      find('Certificate', 'hcloud-pools-ca').spec.secretName,
    );
  });
});
