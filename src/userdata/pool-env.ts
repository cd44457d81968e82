import type { NodeDescription } from '../pools/description.ts';
import { settingsAsFlags } from '../pools/kubelet.ts';
import { labelPairs } from '../pools/labels.ts';
import type { KubeletSettings } from '../pools/pool.ts';
import { formatTaint } from '../pools/taints.ts';
import { UserDataError } from './error.ts';

/** A file that the user-data puts on the node. Its text is ASCII, and ends with a newline. */
export interface NodeFile {
  readonly path: string;
  readonly text: string;
}

export const POOL_ENV = '/etc/hcloud-pools/pool.env';

export function poolEnv({ pool, registration }: NodeDescription): NodeFile {
  return {
    path: POOL_ENV,
    text: [
      assignment('POOL_NAME', pool),
      assignment('NODE_LABELS', labelPairs(registration.labels).join(',')),
      assignment('NODE_TAINTS', registration.taints.map(formatTaint).join(',')),
      assignment('KUBELET_ARGS', kubeletArgs(registration.settings)),
      '',
    ].join('\n'),
  };
}

export function kubeletArgs(settings: KubeletSettings): string {
  return settingsAsFlags(settings)
    .map((flag) => `--${flag}`)
    .join(' ');
}

/** Quoted in the one way that a shell and systemd's `EnvironmentFile` read alike. */
export function assignment(name: string, value: string): string {
  if (/[^ -~]/.test(value)) throw new UserDataError(`${name} must be printable ASCII`);
  return `${name}="${value.replace(/[\\"$`]/g, '\\$&')}"`;
}
