import {
  NO_SETTINGS,
  effectiveSettings,
  settingsToPass,
  type EffectiveSettings,
  type OwnSettings,
} from './kubelet.ts';
import {
  CLUSTER_LABEL,
  POOL_LABEL,
  importedLabels,
  kubeletMaySet,
  pickLabels,
  type Labels,
} from './labels.ts';
import type { Bootstrap, Config, KubeletSettings, Pool } from './pool.ts';
import { STARTUP_TAINT, isStartupTaint, type Taint } from './taints.ts';

/** How much of a pool the user-data takes to the kubelet. Node sync supplies what it can of the rest. */
export type Delivery = 'everything' | 'labels' | 'nothing';

export interface LabelsAndTaints {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
}

/** The one description of a pool's nodes, which the server, the template and the kubelet read. */
export interface NodeDescription {
  readonly pool: string;
  readonly bootstrap: Bootstrap;
  readonly serverLabels: Labels;
  /** What the template has, and the real Node ends up with. */
  readonly nodeLabels: Labels;
  /** The declared taints, less the startup taints, which a working Node no longer has. */
  readonly taints: readonly Taint[];
  /** Declared server labels that Node sync imports. */
  readonly importedLabels: Labels;
  /** The part of `nodeLabels` that a kubelet may not set, and Node sync adds. */
  readonly restrictedLabels: Labels;
  /** What the kubelet runs with, the distribution's defaults included. */
  readonly effectiveKubelet: EffectiveSettings;
  /** What the user's own user-data is seen to set. */
  readonly ownKubelet: OwnSettings;
  readonly delivery: Delivery;
  /** What a kubelet could register with, but is not sent, and Node sync supplies. */
  readonly unsent: LabelsAndTaints;
  /** What our part of the user-data hands the kubelet. */
  readonly registration: LabelsAndTaints & {
    readonly settings: KubeletSettings;
    /** The part of `settings` that the pool sets itself, and that overrides the user's own. */
    readonly declared: KubeletSettings;
  };
  readonly zoneLabel: boolean;
}

export function describeNode(
  config: Omit<Config, 'pools'>,
  pool: Pool,
  delivery: Delivery = 'everything',
  ownKubelet: OwnSettings = NO_SETTINGS,
): NodeDescription {
  const everywhere = { ...pool.labels, [POOL_LABEL]: pool.name };
  const nodeLabels = { ...pool.nodeLabels, ...everywhere };
  const serverLabels = { ...pool.serverLabels, ...everywhere, [CLUSTER_LABEL]: config.cluster };
  const restrictedLabels = pickLabels(nodeLabels, (key) => !kubeletMaySet(key));
  const kubeletLabels = pickLabels(nodeLabels, kubeletMaySet);
  const taints = pool.taints.filter((taint) => !isStartupTaint(taint, config));

  const sendsLabels = delivery !== 'nothing';
  const sendsAll = delivery === 'everything';
  const unsent = { labels: sendsLabels ? {} : kubeletLabels, taints: sendsAll ? [] : taints };
  const declared = sendsAll ? pool.kubelet : NO_SETTINGS;
  const waitsForSync = Object.keys(restrictedLabels).length > 0 || unsent.taints.length > 0;
  return {
    pool: pool.name,
    bootstrap: pool.bootstrap,
    serverLabels,
    nodeLabels,
    taints,
    importedLabels: importedLabels(serverLabels, config.importServerLabels),
    restrictedLabels,
    effectiveKubelet: effectiveSettings(pool.bootstrap, declared, ownKubelet),
    ownKubelet,
    delivery,
    unsent,
    registration: {
      labels: sendsLabels ? kubeletLabels : {},
      taints: [
        ...(sendsAll ? pool.taints : []),
        ...(sendsLabels && waitsForSync ? [STARTUP_TAINT] : []),
      ],
      settings: settingsToPass(pool.bootstrap, declared, ownKubelet.policy),
      declared,
    },
    zoneLabel: pool.zoneLabel,
  };
}
