// Inputs for startInstallation, of the size and structure that three common installers generate.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parse, stringify } from 'yaml';
import { tempDir } from './cli.ts';
import { TOKEN } from './moving-over.ts';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const POOL = {
  name: 'prod-batch',
  labels: { 'example.com/work': 'batch' },
  taints: [{ key: 'example.com/work', value: 'batch', effect: 'NoExecute' }],
};
const PLAIN_POOL = { name: 'prod-web', labels: {}, taints: [] };
const ON_CONTROL_PLANE = {
  nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: CONTROL_PLANE, operator: 'Exists' }] }],
    },
  },
};
const BY_ID = { HCLOUD_NETWORK: '71', HCLOUD_SSH_KEY: '72', HCLOUD_FIREWALL: '73' };

const base64 = (content) => Buffer.from(content).toString('base64');
/** Text that does not compress, as the installers' embedded files hardly do. */
const noise = (bytes) => createHash('shake256', { outputLength: bytes }).digest('base64');
const labelsOf = ({ labels }) => Object.entries(labels).map((pair) => pair.join('='));
const taintsOf = ({ taints }) => taints.map((t) => `${t.key}=${t.value}:${t.effect}`);
const cloudConfig = (write_files, runcmd) => `#cloud-config\n${stringify({ write_files, runcmd })}`;

/** base64(gzip(MIME)) that leaves less than 300 of Hetzner's 32,768 bytes. */
function nearlyFullArchive(pool) {
  const config = stringify({ 'node-label': labelsOf(pool), 'node-taint': taintsOf(pool) });
  for (let bytes = 23_000; ; bytes += 100) {
    const files = [
      { path: '/root/policy', encoding: 'base64', content: noise(bytes) },
      { path: '/tmp/config.yaml', encoding: 'base64', content: base64(config) },
    ];
    const archive = [
      'Content-Type: multipart/mixed; boundary="PART"\nMIME-Version: 1.0\r\n',
      '--PART\r\nContent-Type: text/cloud-config\r\n',
      cloudConfig(files, ['cp /tmp/config.yaml /etc/rancher/k3s/', 'systemctl start k3s-agent']),
      '--PART--\r\n',
    ].join('\r\n');
    const userData = base64(gzipSync(archive));
    if (userData.length > 32_468) return userData;
  }
}

/** A cloud-config whose install script, with the labels and taints as flags, is compressed. */
function compressedScript(pool) {
  const flags = [
    ...labelsOf(pool).map((label) => `--node-label "${label}"`),
    ...taintsOf(pool).map((taint) => `--node-taint "${taint}"`),
  ];
  const script = `#!/bin/bash\n# ${noise(2000)}\nK3S_TOKEN=join sh /opt/k3s.sh agent ${flags.join(' ')}\n`;
  const content = base64(gzipSync(script));
  const file = { path: '/etc/join.sh', encoding: 'gzip+base64', permissions: '0755', content };
  return cloudConfig([file], ['/etc/join.sh']);
}

/** A worker's machine config that already has the labels and taints, and further documents. */
function talosDocuments({ labels, taints }) {
  const worker = parse(readFileSync('examples/talos/worker.yaml', 'utf8'));
  worker.machine.ca.crt = noise(3000);
  worker.machine.nodeLabels = labels;
  worker.machine.kubelet.extraConfig = {
    registerWithTaints: taints,
    kubeReserved: { cpu: '100m' },
  };
  const links = ['LinkConfig', 'DHCPv4Config'].map((kind) => ({
    apiVersion: 'v1alpha1',
    kind,
    name: 'eth1',
  }));
  return [worker, ...links].map((document) => stringify(document)).join('---\n');
}

function write({ userData, store, config, flags, env, pod, replicas, snapshots, ...installation }) {
  const pools = [PLAIN_POOL, POOL];
  const nodeConfigs = Object.fromEntries(
    pools.map(({ name, ...pool }) => [name, { cloudInit: userData(pool), ...pool }]),
  );
  const object = (apiVersion, kind, name, rest) => ({
    apiVersion,
    kind,
    metadata: { name, namespace: 'kube-system' },
    ...rest,
  });
  const container = {
    name: 'autoscaler',
    image: 'registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.3',
    command: [
      './cluster-autoscaler',
      '--cloud-provider=hetzner',
      ...pools.map(({ name }) => `--nodes=0:4:CX23:FSN1:${name}`),
      '--scan-interval=1s',
      ...flags,
    ],
    env: [
      { name: 'HCLOUD_TOKEN', valueFrom: { secretKeyRef: { name: 'hetzner', key: 'api' } } },
      { name: 'HCLOUD_CLUSTER_CONFIG_FILE', value: '/config/cluster.json' },
      ...Object.entries(env).map(([name, value]) => ({ name, value })),
    ],
    resources: { limits: { cpu: '50m', memory: '200Mi' } },
    volumeMounts: [{ name: 'config', mountPath: '/config' }],
  };
  const isSecret = store === 'Secret';
  const volume = isSecret
    ? { secret: { secretName: 'config' } }
    : { configMap: { name: 'config' } };
  const labels = { app: 'autoscaler' };
  const spec = {
    containers: [container],
    volumes: [{ name: 'config', ...volume }],
    tolerations: [{ key: CONTROL_PLANE, effect: 'NoSchedule' }],
    ...pod,
  };
  const objects = [
    object('v1', 'Secret', 'hetzner', { stringData: { api: TOKEN } }),
    object('v1', store, 'config', {
      [isSecret ? 'stringData' : 'data']: {
        'cluster.json': JSON.stringify({ ...config, nodeConfigs }),
      },
    }),
    object('apps/v1', 'Deployment', installation.deployment, {
      spec: {
        replicas,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec },
      },
    }),
  ];
  const project = {
    network: { id: 71, name: 'prod' },
    sshKey: { id: 72, name: 'prod' },
    firewall: { id: 73, name: 'prod' },
    snapshots,
  };

  const folder = tempDir();
  writeFileSync(join(folder, 'manifests.yaml'), objects.map((o) => stringify(o)).join('---\n'));
  writeFileSync(
    join(folder, 'installation.json'),
    JSON.stringify({ ...installation, project, idlePool: PLAIN_POOL.name, pool: POOL }),
  );
  return folder;
}

/** A description → a function that writes the folder. */
export const INSTALLATIONS = {
  'k3s, with user-data that leaves no room': () =>
    write({
      bootstrap: 'k3s',
      deployment: 'cluster-autoscaler',
      userData: nearlyFullArchive,
      ownTaints: POOL.taints,
      store: 'Secret',
      config: { imagesForArch: { amd64: '74' } },
      snapshots: [{ id: 74 }],
      env: { ...BY_ID, HCLOUD_CLOUD_INIT: '', HCLOUD_SERVER_CREATION_TIMEOUT: '15' },
      flags: [
        '--logtostderr=false',
        '--leader-elect-resource-name=a',
        '--status-config-map-name=b',
      ],
      pod: { affinity: ON_CONTROL_PLANE },
    }),
  'k3s, with a compressed script and flags that cannot be carried over': () =>
    write({
      bootstrap: 'k3s',
      deployment: 'cluster-autoscaler',
      userData: compressedScript,
      store: 'ConfigMap',
      config: { imagesForArch: { amd64: 'ubuntu-24.04', arm64: 'ubuntu-24.04' } },
      env: { HCLOUD_NETWORK: 'prod', HCLOUD_SSH_KEY: 'prod', HCLOUD_FIREWALL: 'prod' },
      flags: [
        '--enforce-node-group-min-size',
        '--max-node-provision-time=15m',
        '--expander=grpc,most-pods',
        '--capacity-buffer-controller-enabled=true',
        '--kubeconfig=/remote/config',
        '--max-empty-bulk-delete=5',
      ],
      pod: { affinity: ON_CONTROL_PLANE },
    }),
  'Talos, with a subnet and a snapshot selector': () =>
    write({
      bootstrap: 'talos',
      deployment: 'release-hetzner-cluster-autoscaler',
      userData: talosDocuments,
      store: 'Secret',
      config: { imagesForArch: { amd64: 'os=talos,v=1' }, defaultSubnetIPRange: '10.0.2.0/24' },
      snapshots: [{ labels: { os: 'talos', v: '1' } }],
      env: BY_ID,
      flags: ['--namespace=kube-system', '--stderrthreshold=info', '--v=4'],
      replicas: 2,
      pod: { nodeSelector: { [CONTROL_PLANE]: '' } },
    }),
};
