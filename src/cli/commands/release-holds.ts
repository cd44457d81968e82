import { connectKubernetes, hasKubernetesAccess } from '../../kubernetes/kubernetes.ts';
import { releaseHolds } from '../../nodes/release.ts';

/** Goes by the marks on Nodes alone: after an uninstall, the config and the token may be gone. */
export async function run({ cluster }: { cluster?: string }): Promise<void> {
  if (!hasKubernetesAccess()) {
    throw new Error('release-holds needs Kubernetes. Set KUBECONFIG, or run it in a pod.');
  }
  const names = await releaseHolds(await connectKubernetes(), { owner: cluster, cordons: true });
  console.log(names.map((name) => `Released ${name}`).join('\n') || 'No Node is held.');
}
