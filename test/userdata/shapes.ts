import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { stringify } from 'yaml';

// User-data in the shapes that popular tools produce. Each already sets the `dedicated` taint, as
// people who come from the in-tree provider do, and has a label and a taint of its own.

export const base64 = (bytes) => Buffer.from(bytes).toString('base64');
/** Text that does not compress. */
export const noise = (length) =>
  createHash('shake256', { outputLength: length }).digest('base64').slice(0, length);
export const cloudConfig = (config) => `#cloud-config\n${stringify(config)}`;

export const multipart = (body) =>
  [
    'Content-Type: multipart/mixed; boundary="MIMEBOUNDARY"',
    'MIME-Version: 1.0',
    '',
    '--MIMEBOUNDARY',
    'Content-Disposition: attachment; filename="init.cfg"',
    'Content-Transfer-Encoding: 7bit',
    'Content-Type: text/cloud-config',
    'Mime-Version: 1.0',
    '',
    body,
    '--MIMEBOUNDARY--',
    '',
  ].join('\r\n');

/** As Terraform's `yamlencode` writes it. */
export const terraformYaml = (value) =>
  stringify(value, { defaultStringType: 'QUOTE_DOUBLE', indentSeq: false, lineWidth: 0 });

/** `encode(padding)`, with as much noise as padding as leaves it within `bytes`. */
export function filledTo(bytes, encode) {
  let [low, high] = [0, 40_000];
  while (low < high) {
    const length = Math.ceil((low + high) / 2);
    if (Buffer.byteLength(encode(noise(length))) <= bytes) low = length;
    else high = length - 1;
  }
  return encode(noise(low));
}

/** base64(gzip(MIME)). The k3s config is base64 again, and is moved into place late. */
export const kubeHetznerWith = (padding) =>
  base64(
    gzipSync(
      multipart(
        cloudConfig({
          write_files: [
            { path: '/root/policy', content: padding },
            {
              path: '/tmp/config.yaml',
              encoding: 'base64',
              content: base64(
                terraformYaml({
                  'kubelet-arg': [
                    'cloud-provider=external',
                    'kube-reserved=cpu=50m,memory=300Mi,ephemeral-storage=1Gi',
                    'system-reserved=cpu=250m,memory=300Mi',
                  ],
                  'node-label': ['own=label', 'tier=old'],
                  'node-taint': ['own=taint:NoExecute', 'dedicated=db:NoSchedule'],
                  server: 'https://10.255.0.101:6443',
                  token: 'join-secret',
                }),
              ),
            },
          ],
          runcmd: [
            'mkdir -p /etc/rancher/k3s && mv /tmp/config.yaml /etc/rancher/k3s/config.yaml',
            ['/bin/sh', '-c', 'curl -sfL https://get.k3s.io | sh -s - agent'],
          ],
        }),
      ),
    ),
  );

export const kubeHetzner = kubeHetznerWith('');

/** A compressed install script, with everything on k3s' command line. */
export const hetznerK3s = (options) =>
  cloudConfig({
    preserve_hostname: true,
    write_files: [
      {
        path: '/etc/init-0.sh',
        permissions: '0755',
        encoding: 'gzip+base64',
        content: base64(
          gzipSync(`#!/bin/bash
curl -sfL https://get.k3s.io | K3S_TOKEN="join-secret" K3S_URL=https://10.0.0.2:6443 sh -s - agent \\
  --kubelet-arg "cloud-provider=external" --node-label="own=label" \\
  --node-taint="own=taint:NoExecute" ${options}
`),
        ),
      },
    ],
    runcmd: ['/etc/init-0.sh'],
  });

/** A drop-in for the cloud provider, a JoinConfiguration, and a patch to the kubelet's config. */
export const kubeadmGuide = `#!/bin/bash
set -e
mkdir -p /etc/systemd/system/kubelet.service.d /root/patches
cat >/etc/systemd/system/kubelet.service.d/20-hetzner-cloud.conf <<'EOF'
[Service]
Environment="KUBELET_EXTRA_ARGS=--cloud-provider=external --node-labels=own=label,tier=old"
EOF
cat >/root/join.yaml <<'EOF'
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken:
    apiServerEndpoint: 10.0.0.2:6443
    token: __JOIN_TOKEN__
    caCertHashes: [sha256:REPLACE-WITH-THE-HASH]
nodeRegistration:
  kubeletExtraArgs: [{ name: max-pods, value: '200' }]
  taints:
    - { key: own, value: taint, effect: NoExecute }
    - { key: dedicated, value: old, effect: NoSchedule }
patches: { directory: /root/patches }
EOF
cat >/root/patches/kubeletconfiguration.yaml <<'EOF'
kubeReserved: { cpu: 150m, memory: 1Gi }
evictionHard: { memory.available: 500Mi }
EOF
apt-get install -y kubelet kubeadm
systemctl daemon-reload
kubeadm join --config /root/join.yaml
`;

/** Up to Talos 1.13: `machine.kubelet`, a file with an octal mode, and a second document. */
export const talosModule = `version: v1alpha1 # the schema
machine:
    type: worker
    token: join-secret
    kubelet:
        image: ghcr.io/siderolabs/kubelet:v1.34.1
        extraArgs:
            cloud-provider: external
            node-labels: own=label,tier=old
            rotate-server-certificates: false
        extraConfig:
            registerWithTaints:
                - effect: NoExecute
                  key: own
                  value: taint
                - effect: NoSchedule
                  key: dedicated
                  value: old
            kubeReserved:
                cpu: 150m
                memory: 1Gi
            evictionHard:
                memory.available: 500Mi
    nodeLabels:
        tier: old
    files:
        - path: /var/etc/motd
          permissions: 0644
          op: create
          content: Grüße
cluster:
    controlPlane:
        endpoint: https://10.0.1.1:6443
---
apiVersion: v1alpha1
kind: HostnameConfig
auto: stable
`;

/** From Talos 1.14: documents of their own for the kubelet and the Node. */
export const talosDocuments = `version: v1alpha1
machine:
    type: worker
    token: join-secret
---
apiVersion: v1alpha1
kind: KubeNodeConfig
nodeIP: {}
labels:
    tier: old
---
apiVersion: v1alpha1
kind: KubeletConfig
image: ghcr.io/siderolabs/kubelet:v1.34.1
config: {}
extraArgs:
    cloud-provider: external
    node-labels:
        - own=label
        - tier=old
    register-with-taints: own=taint:NoExecute,dedicated=old:NoSchedule
    kube-reserved: cpu=150m,memory=1Gi
    eviction-hard: memory.available<500Mi
    max-pods: 200
`;
