import type { Logger } from 'pino';
import { formatPools } from '../config/problems.ts';
import type { Plan } from '../pools/plan.ts';
import { replacesUnasked } from '../pools/pool.ts';
import { JOIN_TOKEN } from '../userdata/join-token.ts';
import { unsentOf } from './check/user-data-advice.ts';

const REMEDY = 'Run in a cluster with a ServiceAccount, or set KUBECONFIG';

/** For a process that cannot reach Kubernetes. */
export function refuseJoinTokens({ pools }: Plan): void {
  const names = pools.flatMap(({ pool, userDataWith }) => (userDataWith ? pool.name : []));
  if (names.length === 0) return;
  throw new Error(
    `${formatPools(names)}: the user-data has ${JOIN_TOKEN}, and making tokens needs access to Kubernetes. ${REMEDY}.`,
  );
}

/** Refuses a plan whose templates would promise labels or taints that no Node gets without Node sync. */
export function checkWithoutKubernetes({ config, pools }: Plan, log: Logger): void {
  const refusals = pools.flatMap(({ description, obstacle }) => {
    const { pool, restrictedLabels, importedLabels, nodeLabels } = description;
    const imported = Object.keys(importedLabels).filter((key) => !Object.hasOwn(nodeLabels, key));
    const unsent = unsentOf(description);
    return [
      ...(obstacle && unsent ? [`pool ${pool}: ${obstacle}, so ${unsent} are not sent`] : []),
      ...Object.keys(restrictedLabels).map((key) => `pool ${pool}: a kubelet may not set ${key}`),
      ...imported.map((key) => `pool ${pool}: importServerLabels must copy ${key} to its Nodes`),
    ];
  });
  if (refusals.length > 0) {
    const advice = `Node sync adds what the kubelet lacks, and needs access to Kubernetes. ${REMEDY}.`;
    throw new Error([...refusals, advice].join('\n'));
  }
  const idle = [
    ...(config.importServerLabels.length > 0 ? ['importServerLabels'] : []),
    ...(config.pools.some((pool) => pool.keepPaidHour) ? ['keepPaidHour'] : []),
    ...(config.pools.some(replacesUnasked) ? ['replace'] : []),
    ...(config.pools.some((pool) => Object.keys(pool.nodeAnnotations)[0])
      ? ['nodeAnnotations']
      : []),
  ];
  for (const key of idle) log.warn(`${key} does nothing without access to Kubernetes. ${REMEDY}`);
}
