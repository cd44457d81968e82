import type { NodeDescription } from '../pools/description.ts';
import type { Bootstrap } from '../pools/pool.ts';
import { POOL_ENV } from './pool-env.ts';

const rancher = (name: string): RegExp =>
  new RegExp(
    String.raw`get\.${name}\.io|INSTALL_${name}_|\b${name}_URL=|\b${name}\s+agent\b|` +
      String.raw`\b(start|restart|enable)\s+(--now\s+)?${name}(-agent)?(?![\w-])`,
    'i',
  );

/** What installs or starts each kind of Kubernetes. A mere mention is not enough. */
const INSTALLERS: readonly (readonly [name: string, Bootstrap, RegExp])[] = [
  ['kubeadm', 'kubeadm', /\bkubeadm\s+join\b|\bJoinConfiguration\b/],
  ['k3s', 'k3s', rancher('k3s')],
  ['RKE2', 'rke2', rancher('rke2')],
  ["kOps' nodeup", 'custom', /\bnodeup\b/i],
  ['k0s', 'custom', /\bk0s\s+(install|worker)\b/],
  ['MicroK8s', 'custom', /\bmicrok8s[.\s]+join\b/],
];

const READ_IT = 'Have your script pass the values in pool.env to the kubelet.';

/** Gives the reason why our part of the user-data is unlikely to do its job, if there is one. */
export function mismatchFinder(text: string): (description: NodeDescription) => string | undefined {
  const found = INSTALLERS.filter(([, , signature]) => signature.test(text));
  const namesPoolEnv = /(?<![\w-])pool\.env\b/.test(text);

  return ({ bootstrap, delivery }) => {
    if (namesPoolEnv && delivery !== 'everything') {
      return `the user-data names ${POOL_ENV}, which is not written, so a server that needs it will not join. Make the user-data smaller, or remove the reference.`;
    }
    const [name, fitting] = found[0] ?? [];
    const lost = "so the kubelet is unlikely to get the pool's labels, taints and settings.";
    if (bootstrap === 'custom') {
      if (namesPoolEnv || delivery === 'nothing') return undefined;
      const remedy = fitting && fitting !== 'custom' ? `Set \`bootstrap: ${fitting}\`.` : READ_IT;
      return `bootstrap is custom, but the user-data never names ${POOL_ENV}, ${lost} ${remedy}`;
    }
    if (!name || !fitting || found.some(([, each]) => each === bootstrap)) return undefined;
    const remedy = `Set \`bootstrap: ${fitting}\`.${fitting === 'custom' ? ` ${READ_IT}` : ''}`;
    return `bootstrap is ${bootstrap}, but the user-data joins with ${name}, ${lost} ${remedy}`;
  };
}
