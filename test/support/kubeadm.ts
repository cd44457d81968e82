import { execFile } from 'node:child_process';
import { X509Certificate, createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from './control-plane.ts';

export const KUBEADM_PROGRAMS = [
  ...CONTROL_PLANE_PROGRAMS,
  'kube-controller-manager',
  'kubeadm',
  'kubelet',
];

/** A control plane that `kubeadm init` has prepared for `kubeadm join`. */
export async function startKubeadmCluster() {
  const controlPlane = await startControlPlane({
    controllerManager: ['bootstrapsigner', 'csrapproving', 'csrsigning'],
  });
  const { url, caFile, kubeconfig } = controlPlane;
  const { host } = new URL(url);
  const kubeadm = async (...args) => (await promisify(execFile)('kubeadm', args)).stdout.trim();
  const asAdmin = (...args) => kubeadm(...args, `--kubeconfig=${kubeconfig}`);
  try {
    const apiVersion = 'kubeadm.k8s.io/v1beta4';
    const documents = [
      {
        apiVersion,
        kind: 'InitConfiguration',
        // With these three given, kubeadm looks at neither this machine nor the internet.
        localAPIEndpoint: { advertiseAddress: '192.0.2.1' },
        nodeRegistration: { criSocket: 'unix:///run/none.sock' },
      },
      {
        apiVersion,
        kind: 'ClusterConfiguration',
        kubernetesVersion: await kubeadm('version', '--output=short'),
        controlPlaneEndpoint: host,
      },
    ];
    const config = join(dirname(caFile), 'kubeadm.yaml');
    writeFileSync(config, documents.map((each) => JSON.stringify(each)).join('\n---\n'));
    for (const phase of [['upload-config', 'all'], ['bootstrap-token']]) {
      await asAdmin('init', 'phase', ...phase, `--config=${config}`);
    }
  } catch (error) {
    await controlPlane.stop();
    throw error;
  }
  const key = new X509Certificate(readFileSync(caFile)).publicKey;
  const hash = createHash('sha256')
    .update(key.export({ type: 'spki', format: 'der' }))
    .digest('hex');
  /** Puts this cluster's address and hash into user-data, as the guide tells its reader to. */
  const adapt = (userData) =>
    String(userData).replace('10.0.0.2:6443', host).replace('REPLACE-WITH-THE-HASH', hash);
  return {
    ...controlPlane,
    adapt,
    /** The same, and a token of kubeadm's own making in the placeholder's place. */
    withToken: async (userData) =>
      adapt(userData).replace('__JOIN_TOKEN__', await asAdmin('token', 'create')),
  };
}
