import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(import.meta.url);
const PROJECT = join(import.meta.dirname, '../../..');
const RANCHER_AGENT = require.resolve('./rancher-agent.mjs');
const UNITS = '/etc/systemd/system';

const pathOf = (name) => realpathSync(execFileSync('which', [name], { encoding: 'utf8' }).trim());

/** The real programs that are bound into the sandbox. */
export const imageBinds = () => ({
  [PROJECT]: PROJECT,
  // With the libraries beside it.
  '/mnt/node': join(process.execPath, '../..'),
  '/mnt/kubelet': pathOf('kubelet'),
  '/mnt/kubeadm': pathOf('kubeadm'),
});

/** What a server's image has, and stand-ins for what its user-data would download. */
export const IMAGE_FILES = {
  // cloud-init has one data source, a folder of files, and searches for no other.
  '/etc/cloud/cloud.cfg': `
datasource_list: [NoCloud]
datasource: { NoCloud: { fs_label: null } }
network: { config: disabled }
system_info: { distro: debian }
cloud_init_modules: [bootcmd, write-files]
cloud_config_modules: [runcmd]
cloud_final_modules: [scripts-user]
`,
  '/var/lib/cloud/seed/nocloud/meta-data': 'instance-id: server\n',

  [`${UNITS}/containerd.service`]:
    '[Service]\nType=notify\nExecStart=/usr/bin/containerd --log-level=error\n',

  // The real kubelet, with only the flags added that a sandbox needs. Where kubeadm does not get it
  // credentials, it is handed the test's.
  '/usr/local/bin/kubelet': `#!/bin/sh
[ "$1" != --version ] || exec /mnt/kubelet --version
echo "kubelet $*"
case "$*" in
  *--bootstrap-kubeconfig=*) ;;
  *) set -- "$@" --kubeconfig=/run/shared/kubeconfig ;;
esac
exec /mnt/kubelet "$@" \\
  --cgroups-per-qos=false --enforce-node-allocatable= --fail-swap-on=false \\
  --make-iptables-util-chains=false --enable-server=false
`,

  // The shape of the kubelet's and kubeadm's packages, but for a shorter wait between restarts.
  '/usr/lib/systemd/system/kubelet.service': `
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/local/bin/kubelet
Restart=always
RestartSec=2
`,
  '/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf': `
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/local/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`,
  // The real kubeadm. A sandbox has no kernel config to check, and no packet forwarding.
  '/usr/local/bin/kubeadm':
    '#!/bin/sh\nexec /mnt/kubeadm "$@" --ignore-preflight-errors=SystemVerification,Swap,FileContent--proc-sys-net-ipv4-ip_forward\n',
  // dpkg would stop at a prompt if the package's own file were already there.
  '/usr/local/bin/apt-get':
    '#!/bin/sh\n[ ! -e /etc/default/kubelet ] || { echo "dpkg prompts"; kill $PPID; }\n',
  // Debian's and Ubuntu's awk.
  '/usr/local/bin/awk': '#!/bin/sh\nexec mawk "$@"\n',
  // Ignition relabels what it writes for SELinux.
  '/etc/selinux/config': 'SELINUXTYPE=targeted\n',
  '/usr/local/bin/setfiles': '#!/bin/sh\n',
  '/usr/local/bin/modprobe': '#!/bin/sh\n',
  '/usr/local/bin/sysctl': '#!/bin/sh\n',

  // The install scripts of k3s and RKE2 put their arguments in a unit. Only k3s' starts it.
  '/usr/local/bin/curl': `#!/bin/sh
case "$*" in
  *get.k3s.io*) echo 'install-agent k3s "$@"; systemctl start k3s-agent' ;;
  *get.rke2.io*) echo 'install-agent rke2 agent' ;;
esac
`,
  '/usr/local/bin/install-agent': `#!/bin/sh
cat >${UNITS}/$1-agent.service <<EOF
[Service]
EnvironmentFile=-/etc/default/%N
ExecStart=/mnt/node/bin/node "${RANCHER_AGENT}" $(printf "'%s' " "$@")
[Install]
WantedBy=multi-user.target
EOF
systemctl daemon-reload
`,
  // k0s hands these options on to the kubelet.
  '/usr/local/bin/k0s': `#!/bin/sh
[ "$1" = install ] || exit 0
for option; do
  case $option in
    --labels=*) flags="$flags --node-labels=\${option#*=}" ;;
    --taints=*) flags="$flags --register-with-taints=\${option#*=}" ;;
    --kubelet-extra-args=*) flags="$flags \${option#*=}" ;;
    --enable-cloud-provider) flags="$flags --cloud-provider=external" ;;
  esac
done
echo '{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}' >/etc/k0s/kubelet.yaml
systemd-run /usr/local/bin/kubelet --config=/etc/k0s/kubelet.yaml $flags
`,
};
