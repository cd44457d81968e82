import { existsSync } from 'node:fs';
import type { BootstrapTokens, Kubernetes } from './contract.ts';

const SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** ~/.kube/config does not count: its current context may be any cluster. */
export function hasKubernetesAccess(): boolean {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  return Boolean(KUBECONFIG || (KUBERNETES_SERVICE_HOST && existsSync(SERVICE_ACCOUNT_TOKEN)));
}

/** Reads and sends nothing yet, so a broken kubeconfig fails the calls and not the start. */
export async function connectKubernetes(env = process.env): Promise<Kubernetes> {
  // The library takes half a second to load, which commands without Kubernetes must not pay.
  const { createKubernetes } = await import('./client.ts');
  return createKubernetes(env);
}

/** Connects at the first use, since Node sync may be off and no pool may ever need a token. */
export function lazyBootstrapTokens(): BootstrapTokens {
  let connecting: Promise<Kubernetes> | undefined;
  const api = (): Promise<Kubernetes> => (connecting ??= connectKubernetes());
  return {
    createBootstrapToken: async (token) => (await api()).createBootstrapToken(token),
    deleteBootstrapToken: async (id) => (await api()).deleteBootstrapToken(id),
  };
}
