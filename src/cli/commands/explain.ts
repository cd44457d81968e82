import { readManifestFile } from '../../config/files.ts';
import { formatPools } from '../../config/problems.ts';
import { isKind } from '../../hetzner/errors.ts';
import { connectKubernetes, hasKubernetesAccess } from '../../kubernetes/kubernetes.ts';
import { canGrowPool, createExplainer, type Facts } from '../../operations/explain/explain.ts';
import { readLivePod } from '../../operations/explain/live-pod.ts';
import { readManifest } from '../../operations/explain/manifest.ts';
import { formatTitle } from '../../operations/explain/workload.ts';
import { loadPlanLeniently } from '../../operations/load-plan.ts';
import type { Plan } from '../../pools/plan.ts';
import { PUBLISHED_TYPES, type ListedType } from '../../pools/published-types.ts';
import { hasToken } from '../has-token.ts';
import { formatExplainJson, formatExplainText, type ExplainResult } from '../output/explain.ts';

interface Options {
  readonly config: string;
  readonly file?: string;
  readonly namespace?: string;
  readonly json?: boolean;
}

const FROM_KUBECTL = 'kubectl get KIND NAME -o yaml | hcloud-pools explain --file - --config FILE';

export async function run(pod: string | undefined, options: Options): Promise<void> {
  const result = await explainTarget(pod, options);
  console.log(options.json ? formatExplainJson(result) : formatExplainText(result));
  const titles = result.explanations
    // A manifest may contain DaemonSets, which need no pool.
    .filter((each) => !canGrowPool(each) && !(each.workload.isDaemon && pod === undefined))
    .map(({ workload }) => formatTitle(workload));
  const errors = [
    ...result.errors,
    ...(titles.length > 0 ? [`No pool for ${titles.join(', ')}.`] : []),
  ];
  if (errors.length > 0) throw new Error(errors.join('\n'));
}

function explainTarget(
  pod: string | undefined,
  { config, file, namespace }: Options,
): Promise<ExplainResult> {
  if (file !== undefined && pod === undefined && namespace === undefined) {
    return explainManifest(file, config);
  }
  if (file === undefined && pod) return explainPod(pod.replace(/^pods?\//, ''), namespace, config);
  throw new Error('Give either a pod, with an optional --namespace, or a manifest with --file.');
}

async function explainManifest(file: string, config: string): Promise<ExplainResult> {
  const { plan, unjudged } = loadPools(config);
  const { text, name } = readManifestFile(file);
  const { workloads, errors, objectsWithRequests, otherKinds } = readManifest(text, name);
  const types = hasToken() ? await readTypes() : PUBLISHED_TYPES;
  const daemonSets = workloads.filter(({ kind }) => kind === 'DaemonSet');
  const explain = createExplainer({ plan, types, daemonSets });
  unjudged.push(
    ...objectsWithRequests.map(
      (title) => `${title}, which has resource requests but no known pod template`,
    ),
    ...(otherKinds.length > 0 ? [`objects without a pod template: ${otherKinds.join(', ')}`] : []),
    "the cluster's own DaemonSets, LimitRanges and webhooks, and the pools' size, stock and conditions",
  );
  return {
    explanations: workloads.map(explain),
    unjudged,
    errors: [...plan.refused.values(), ...errors],
  };
}

async function explainPod(
  name: string,
  namespace: string | undefined,
  config: string,
): Promise<ExplainResult> {
  if (name.includes('/')) {
    throw new Error(
      `Give a pod's name, and its namespace with -n. For a workload: ${FROM_KUBECTL}`,
    );
  }
  if (!hasKubernetesAccess()) {
    throw new Error('Set KUBECONFIG to explain a live pod, or give its manifest with --file.');
  }
  const { plan, unjudged } = loadPools(config);
  const { createSchedulingReader } = await import('../../kubernetes/scheduling.ts');
  const reader = createSchedulingReader(process.env);
  const live = await readLivePod(name, namespace, reader, await connectKubernetes());
  const fleetFacts = await readFleetFacts(plan).catch((error: unknown) => {
    if (isKind(error, 'token')) throw error;
    unjudged.push(`the pools' size, stock and conditions (${(error as Error).message})`);
    return { types: PUBLISHED_TYPES };
  });
  const explain = createExplainer({ plan, ...live.facts, ...fleetFacts });
  return {
    explanations: [explain(live.workload)],
    unjudged: [...unjudged, ...live.unjudged],
    errors: [...plan.refused.values()],
  };
}

async function readFleetFacts(plan: Plan): Promise<Pick<Facts, 'types' | 'fleet'>> {
  const { readFleet } = await import('../read-fleet.ts');
  const { collectFleetFindings } = await import('../../operations/explain/fleet-findings.ts');
  const { types, state, report } = await readFleet(plan);
  return { types, fleet: collectFleetFindings(state, report) };
}

function loadPools(config: string): { plan: Plan; unjudged: string[] } {
  const { plan, userDataErrors } = loadPlanLeniently(config);
  const about = (pools: ReadonlyMap<string, string>, what: string): string[] =>
    pools.size > 0 ? [`${formatPools([...pools.keys()])}: ${what} (check says why)`] : [];
  const unjudged = [
    ...about(plan.refused, 'skipped because of a config error'),
    ...about(userDataErrors, 'kubelet settings in the user-data, which could not be used'),
  ];
  return { plan, unjudged };
}

// Hetzner's client is loaded only here, so that the offline command starts quickly.
async function readTypes(): Promise<ListedType[]> {
  const { clientFromEnvironment } = await import('../hetzner-access.ts');
  const { hardwareOf, isSoldIn } = await import('../../hetzner/resolve-pool.ts');
  return (await clientFromEnvironment().serverTypes()).map((type) => ({
    ...hardwareOf(type),
    locations: type.locations
      .map(({ name }) => name)
      .filter((name) => isSoldIn(type, name, Date.now())),
  }));
}
