import { formatPools } from '../../config/problems.ts';
import { ClusterView } from '../../disruption/cluster-view.ts';
import type { ServerReport } from '../../fleet/status/report.ts';
import type { KubernetesError } from '../../kubernetes/errors.ts';
import { connectKubernetes, hasKubernetesAccess } from '../../kubernetes/kubernetes.ts';
import { loadPlanLeniently } from '../../operations/load-plan.ts';
import { listNodelessServers } from '../../operations/nodeless-servers.ts';
import { reportSavings } from '../../operations/savings.ts';
import { findPool } from '../find-pool.ts';
import { formatStatus, type StatusReport } from '../output/status-table.ts';
import { readFleet } from '../read-fleet.ts';

interface Options {
  readonly config: string;
  readonly json?: boolean;
}

const WITHOUT_KUBERNETES_NOTE =
  'Without access by KUBECONFIG, Nodes, replacements and savings are not shown.';

export async function run(poolName: string | undefined, { config, json }: Options): Promise<void> {
  const { plan, userDataErrors } = loadPlanLeniently(config);
  if (userDataErrors.size > 0) {
    console.error(
      `warning: ${formatPools([...userDataErrors.keys()])}: the user-data could not be used (check says why), so no server is compared with it.`,
    );
  }
  const connectionError = hasKubernetesAccess() ? await findConnectionError() : undefined;
  const readsKubernetes = hasKubernetesAccess() && connectionError === undefined;
  const [fleet, view] = await Promise.all([
    readFleet(plan, { readsKubernetes }),
    readsKubernetes ? tryListCluster() : undefined,
  ]);
  if (view) fleet.observeNodes([...view.nodes.values()]);
  const savings = view && reportSavings(view, fleet.state);
  const pools = fleet.report.pools.map((pool) => ({ ...pool, ...savings?.get(pool.name) }));
  const isDetailed = poolName !== undefined;
  const wholeReport = { ...fleet.report, pools };
  const selection = isDetailed ? selectPool(wholeReport, poolName) : wholeReport;
  const servers = selection.pools.flatMap((pool) => pool.servers);
  const report = {
    ...selection,
    nodelessServers: view && listNodelessServers(servers, view.nodes),
  };
  // A pool that has left the config can be named while it has servers.
  if (isDetailed && report.strayServers.length === 0) findPool(plan, poolName);
  console.log(json ? JSON.stringify(report, undefined, 2) : formatStatus(report, isDetailed));
  if (!readsKubernetes && !json) console.log(WITHOUT_KUBERNETES_NOTE);
  // The report is printed first, because Hetzner's part of it is still of use in an outage.
  const invalidPools = [...plan.refused.keys()].filter((name) => !isDetailed || name === poolName);
  const errors = [
    ...(invalidPools.length > 0 ? [`The config of ${formatPools(invalidPools)} is invalid.`] : []),
    ...(connectionError ? [connectionError.message] : []),
  ];
  if (errors.length > 0) throw new Error(errors.join('\n'));
}

/** A missing permission is no connection error: it omits only one part of the report. */
async function findConnectionError(): Promise<Error | undefined> {
  try {
    await (await connectKubernetes()).clusterUid();
    return undefined;
  } catch (error) {
    const { status } = error as KubernetesError;
    return status === 403 ? undefined : (error as Error);
  }
}

/** Keeps the conditions that concern the whole cluster. */
function selectPool(report: StatusReport, name: string): StatusReport {
  const isInPool = ({ pool }: ServerReport): boolean => pool === name;
  return {
    ...report,
    pools: report.pools.filter((pool) => pool.name === name),
    conditions: report.conditions.filter(({ pool = name }) => pool === name),
    strayServers: report.strayServers.filter(isInPool),
    foreignServers: report.foreignServers.filter(isInPool),
    unadoptedServers: report.unadoptedServers.filter(isInPool),
  };
}

async function tryListCluster(): Promise<ClusterView | undefined> {
  try {
    const kubernetes = await connectKubernetes();
    return new ClusterView(
      ...(await Promise.all([kubernetes.listObjects(), kubernetes.listNodes()])),
    );
  } catch (error) {
    console.error(`warning: The possible savings are not known. ${(error as Error).message}`);
    return undefined;
  }
}
