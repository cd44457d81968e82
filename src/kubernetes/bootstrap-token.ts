// The Secret that kubeadm, k3s and RKE2 read. The chart's admission policy allows exactly this.
import type { V1Secret } from '@kubernetes/client-node';
import type { Labels } from '../pools/labels.ts';
import type { Bootstrap } from '../pools/pool.ts';

export const TOKEN_NAMESPACE = 'kube-system';

export interface BootstrapToken {
  /** Six lower-case letters and digits. It is public. */
  readonly id: string;
  /** Sixteen of them. */
  readonly secret: string;
  readonly expiresAt: number;
  readonly bootstrap: Bootstrap;
  readonly description: string;
  readonly labels: Labels;
}

export function secretNameOf(id: string): string {
  return `bootstrap-token-${id}`;
}

export function secretOf(token: BootstrapToken): V1Secret {
  return {
    metadata: { name: secretNameOf(token.id), labels: token.labels },
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      description: token.description,
      'token-id': token.id,
      'token-secret': token.secret,
      expiration: new Date(token.expiresAt).toISOString(),
      'usage-bootstrap-authentication': 'true',
      // kubeadm trusts cluster-info only once it is signed with the token.
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': `system:bootstrappers:${token.bootstrap}:default-node-token`,
    },
  };
}
