import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { allocatableOf, parseResources } from '../../src/pools/capacity.ts';
import { STARTUP_TAINT, formatTaint } from '../../src/pools/taints.ts';
import { renderUserData } from '../../src/userdata/render.ts';
import { KUBEADM_PROGRAMS, startKubeadmCluster } from '../support/kubeadm.ts';
import { hasPrograms } from '../support/programs.ts';
import { talosKubelet } from '../support/read-user-data.ts';
import { hasSandbox } from '../support/sandbox/sandbox.ts';
import { startWorker } from '../support/sandbox/server.ts';
import { describePool, plan } from '../userdata/pool.ts';
import * as shapes from '../userdata/shapes.ts';

const IGNITION = '/usr/lib/dracut/modules.d/30ignition/ignition';
const TOKEN = 'abcdef.0123456789abcdef';
const OWN = { labels: { own: 'label' }, taints: ['own=taint:NoExecute'] };
const OWN_SETTINGS = {
  kubeReserved: { cpu: '150m' },
  evictionHard: { 'memory.available': '500Mi' },
};

/** The Node is what the template says, with the user's `own` labels, taints and settings. */
function expectNode(node, description, own = {}) {
  const declared = Object.entries(node.metadata.labels).filter(
    ([key]) => !/^(beta\.)?kubernetes\.io\//.test(key),
  );
  expect(Object.fromEntries(declared)).toEqual({ ...own.labels, ...description.nodeLabels });

  expect(node.spec.taints.map(formatTaint).sort()).toEqual(
    [
      ...description.taints.map(formatTaint),
      ...(own.taints ?? []),
      'node.kubernetes.io/not-ready:NoSchedule',
      // Only a kubelet that still has --cloud-provider=external sets this.
      'node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule',
    ].sort(),
  );

  const kubelet = { ...description.effectiveKubelet };
  for (const map of ['kubeReserved', 'systemReserved', 'evictionHard']) {
    kubelet[map] = { ...kubelet[map], ...own[map] };
  }
  const capacity = { ...parseResources(node.status.capacity), pods: kubelet.maxPods };
  const predicted = allocatableOf(capacity, kubelet);
  expect(parseResources(node.status.allocatable)).toEqual({
    ...predicted,
    // The kubelet holds a percentage in 32 bits.
    'ephemeral-storage': expect.closeTo(predicted['ephemeral-storage'], -4),
  });
}

const example = (name) => loadPlan(`examples/${name}/pools.yaml`).pools[0];
const canRun = hasSandbox('cloud-init', 'containerd', 'mawk', ...KUBEADM_PROGRAMS);

describe.runIf(canRun)('a real kubelet registers what the pool declares', () => {
  let controlPlane;
  beforeAll(async () => {
    controlPlane = await startKubeadmCluster();
  });
  afterAll(() => controlPlane?.stop());

  async function boot(description, userData, imageSetUp = '') {
    const server = await startWorker(controlPlane);
    await server.run(imageSetUp);
    // Only kubeadm's user-data is plain text, and only it joins for real.
    const own =
      description.bootstrap === 'kubeadm' ? await controlPlane.withToken(userData) : userData;
    await server.cloudInit(renderUserData(description, Buffer.from(own)));
    return server;
  }

  it.each(['kubeadm', 'k3s', 'rke2', 'k0s'])('with the %s example', async (name) => {
    const { description, pool } = example(name);
    const server = await boot(description, pool.userData);
    expectNode(await server.node(), description);
  });

  it("after a kubeadm guide's script, and follows a later edit of the user's flags", async () => {
    const pool = describePool('kubeadm');
    const server = await boot(pool, shapes.kubeadmGuide);
    expectNode(await server.node(), pool, { ...OWN, ...OWN_SETTINGS });

    await server.write('/etc/default/kubelet', `KUBELET_EXTRA_ARGS='--cert-dir="/tmp/a $b"'`);
    await server.run('systemctl restart kubelet');
    const command = 'cat /proc/$(systemctl show -P MainPID kubelet)/cmdline';
    const flags = async () => (await server.run(command)).split('\0');
    await expect.poll(flags, { timeout: 60_000 }).toContain('--cert-dir=/tmp/a $b');
    expect((await flags()).filter((flag) => flag.startsWith('--node-labels'))).toHaveLength(1);
  });

  it("on a snapshot whose kubelet's unit is loaded before cloud-init runs", async () => {
    const pool = describePool('kubeadm');
    const snapshot = `echo KUBELET_EXTRA_ARGS=--cloud-provider=external >/etc/default/kubelet
        systemctl start kubelet`;
    const server = await boot(
      pool,
      `#!/bin/sh\n${/kubeadm join.*/.exec(example('kubeadm').pool.userData)}`,
      snapshot,
    );
    expectNode(await server.node(), pool);
  });

  it("after kube-hetzner's user-data, whose config file has the same taint", async () => {
    const pool = describePool('k3s');
    const server = await boot(pool, shapes.kubeHetzner);
    expectNode(await server.node(), pool, {
      ...OWN,
      kubeReserved: { cpu: '50m', 'ephemeral-storage': '1Gi' },
      systemReserved: { cpu: '250m', memory: '300Mi' },
    });
  });

  it("with the labels and the startup taint, where kube-hetzner's leaves little room", async () => {
    const taints = [{ key: 'dedicated', value: 'db', effect: 'NoSchedule' }];
    const own = shapes.filledTo(31_800, shapes.kubeHetznerWith);
    const { description } = plan('k3s', own, { taints });
    expect(description.delivery).toBe('labels');
    const server = await boot(description, own);
    // No settings are added here: the description has read them in the user-data.
    expectNode(await server.node(), description, {
      ...OWN,
      taints: [...OWN.taints, formatTaint(STARTUP_TAINT)],
    });
  });

  it.each([
    ['the same taint', '--node-taint="dedicated=db:NoSchedule"'],
    [
      'other values',
      '--node-taint dedicated=old:NoSchedule --kubelet-arg max-pods=200 --kubelet-arg=kube-reserved=memory=1Gi',
    ],
    [
      "the kubelet's own flags",
      '--kubelet-arg=node-labels=own=label,tier=old --kubelet-arg=register-with-taints=own=taint:NoExecute',
    ],
  ])("after hetzner-k3s' user-data, whose command line has %s", async (_, options) => {
    const pool = describePool('k3s');
    const server = await boot(pool, shapes.hetznerK3s(options));
    expectNode(await server.node(), pool, OWN);
  });

  it('with a join token inside a compressed file', async () => {
    const { description, userDataWith } = plan('k3s', shapes.hetznerK3s('# __JOIN_TOKEN__.'));
    const server = await startWorker(controlPlane);
    await server.cloudInit(userDataWith(TOKEN));
    expect(await server.run('cat /etc/init-0.sh')).toContain(`# ${TOKEN}.\n`);
    expectNode(await server.node(), description, OWN);
  });

  it('on RKE2, with taints in drop-ins and a variable, and a config file elsewhere', async () => {
    const pool = describePool('rke2');
    const files = {
      '/etc/own.yaml':
        "node-taint: ['replaced:NoSchedule']\nkubelet-arg: [config=/etc/kubelet.yaml]",
      '/etc/own.yaml.d/10.yaml': 'node-taint:\n- own=taint:NoExecute\nnode-label: own=label',
      '/etc/own.yaml.d/20.yml':
        'node-taint+: dedicated=old:NoSchedule\ncloud-provider-name: external',
      '/etc/kubelet.yaml': JSON.stringify(kubeletConfig(OWN_SETTINGS)),
      '/etc/default/rke2-agent': 'TAINT=abc.io/slow:PreferNoSchedule',
    };
    const server = await boot(
      pool,
      shapes.cloudConfig({
        write_files: Object.entries(files).map(([path, content]) => ({ path, content })),
        runcmd: [
          "install-agent rke2 agent --config /etc/own.yaml --node-taint '${TAINT}'",
          'systemctl start rke2-agent',
        ],
      }),
    );
    expectNode(await server.node(), pool, { ...OWN, ...OWN_SETTINGS });
  });

  it('with the startup taint in place of a label that a kubelet may not set', async () => {
    const pool = describePool('kubeadm', { labels: { 'node-role.kubernetes.io/worker': '' } });
    const server = await boot(pool, example('kubeadm').pool.userData);
    const nodeLabels = { 'hcloud/node-group': 'workers' };
    expectNode(
      await server.node(),
      { ...pool, nodeLabels },
      { taints: [formatTaint(STARTUP_TAINT)] },
    );
  });

  it.runIf(hasPrograms(IGNITION, 'gawk'))('after Ignition has written the example', async () => {
    const { pool } = example('ignition');
    // Butane compresses a file where that is shorter.
    const config = JSON.parse(pool.userData);
    const [file] = config.storage.files;
    const packed = gzipSync(decodeURIComponent(file.contents.source.slice('data:,'.length)));
    file.contents = { compression: 'gzip', source: `data:;base64,${shapes.base64(packed)}` };
    const { description, userDataWith } = plan('k3s', JSON.stringify(config));
    const server = await startWorker(controlPlane);
    await server.write('/run/config.ign', userDataWith(TOKEN));
    // Flatcar's awk is gawk. The `file` platform reads a file, and asks no provider.
    await server.run(`
        ln -sf /usr/bin/gawk /usr/local/bin/awk
        for stage in fetch-offline files; do
          IGNITION_CONFIG_FILE=/run/config.ign ${IGNITION} -platform file -stage $stage -root / -log-to-stdout
        done >>/run/shared/log
        systemctl daemon-reload
        systemctl start join`);
    expect(await server.run('cat /etc/join.env')).toContain(`::${TOKEN}\n`);
    expectNode(await server.node(), description);
  });

  it.each(['talosModule', 'talosDocuments'])('from the flags and config in %s', async (shape) => {
    const pool = describePool('talos');
    const { flags, config } = talosKubelet(renderUserData(pool, Buffer.from(shapes[shape])));
    const server = await startWorker(controlPlane);
    // Talos fills this in when the config has none.
    const { systemReserved } = pool.effectiveKubelet;
    await server.write(
      '/etc/kubelet.yaml',
      JSON.stringify(kubeletConfig({ systemReserved, ...config })),
    );
    const args = Object.entries(flags).map(([name, value]) => `'--${name}=${value}'`);
    await server.run(`systemd-run kubelet --config=/etc/kubelet.yaml ${args.join(' ')}`);
    expectNode(await server.node(), pool, { ...OWN, ...OWN_SETTINGS });
  });
});

const kubeletConfig = (fields) => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  ...fields,
});
