import { connectKubernetes, hasKubernetesAccess } from '../kubernetes/kubernetes.ts';

/** For commands that go on without Kubernetes. It says so when Kubernetes was expected. */
export async function tryClusterUid(): Promise<string | undefined> {
  if (!hasKubernetesAccess()) return undefined;
  return (await connectKubernetes()).clusterUid().catch((error: unknown) => {
    console.error(`warning: The cluster's UID is not known. ${(error as Error).message}`);
    return undefined;
  });
}
