import type { ClusterNode } from '../../kubernetes/node.ts';
import type { Plan } from '../../pools/plan.ts';
import type { Pool } from '../../pools/pool.ts';
import { PUBLISHED_TYPES, type ListedType } from '../../pools/published-types.ts';
import { describeFailure, type FilterFailure } from '../../scheduling/failure.ts';
import { toSchedulingNode } from '../../scheduling/node-info.ts';
import type { PodInfo } from '../../scheduling/pod-info.ts';
import { checkFit } from '../../scheduling/simulate.ts';
import { ClusterSnapshot, type SnapshotInput } from '../../scheduling/snapshot.ts';
import { findPublishedMismatch, listUnpublishedNames } from '../check/published-names.ts';
import type { PoolFindings } from './fleet-findings.ts';
import { buildNewNodes, type NewNode } from './new-nodes.ts';
import { describeReasons } from './reasons.ts';
import { listInterPodConstraints, listNotes } from './remarks.ts';
import { VERDICTS, computePoolVerdict, type Findings, type PoolVerdict } from './verdict.ts';
import type { Workload } from './workload.ts';

/** What workloads are judged against. What is absent is not judged. */
export interface Facts {
  readonly plan: Plan;
  readonly types: readonly ListedType[];
  readonly daemonSets: readonly Workload[];
  readonly nodes?: readonly ClusterNode[];
  readonly objects?: Partial<Omit<SnapshotInput<PodInfo>, 'nodes'>>;
  /** The claims that were looked up, as `namespace/name`. One that `objects` lacks does not exist. */
  readonly checkedClaimKeys?: ReadonlySet<string>;
  /** By pool name. */
  readonly fleet?: ReadonlyMap<string, PoolFindings>;
}

export interface Explanation {
  readonly workload: Workload;
  /** Why it grows no pool, even one that it fits. */
  readonly blockers: readonly string[];
  /** Best first. For a DaemonSet, whether it runs on the pool's nodes. */
  readonly pools: readonly PoolVerdict[];
  readonly notes: readonly string[];
  readonly unjudged: readonly string[];
}

export function canGrowPool({ workload, blockers, pools }: Explanation): boolean {
  return (
    !workload.isDaemon && blockers.length === 0 && pools.some(({ verdict }) => verdict !== 'no')
  );
}

/** The DaemonSet controller creates no pod for a Node with one of these failures. */
const DAEMON_FILTERS: readonly FilterFailure['kind'][] = ['node-name', 'node-affinity', 'taint'];
/** These are reported once for the workload, and not for each pool. */
const WORKLOAD_FAILURES: readonly FilterFailure['kind'][] = [
  'claim',
  'unsupported',
  'scheduling-gates',
];

/** Computes the pools' Nodes once, for any number of workloads. */
export function createExplainer(facts: Facts): (workload: Workload) => Explanation {
  const { nodes = [], objects, checkedClaimKeys } = facts;
  const arePodsKnown = facts.nodes !== undefined && objects?.pods !== undefined;
  const cluster = ClusterSnapshot.create({
    ...objects,
    nodes: nodes.map(toSchedulingNode),
    pods: objects?.pods ?? [],
  });

  const pools = [...buildNewNodes(facts.plan, facts.types, nodes)].map(([{ pool }, newNodes]) => {
    const live = facts.fleet?.get(pool.name);
    const relevantNodes = newNodes.filter(
      ({ offering }) => live?.offerings.has(offering.groupId) ?? true,
    );
    const candidates = relevantNodes.map((node) => {
      const withoutDaemons = cluster.fork();
      withoutDaemons.addNode(node);
      const withDaemons = withoutDaemons.fork();
      for (const { pod } of facts.daemonSets) {
        const failures = checkFit(withoutDaemons, pod, node.name);
        if (!failures.some(({ kind }) => DAEMON_FILTERS.includes(kind)))
          withDaemons.addPod(pod, node.name);
      }
      const state = live?.offerings.get(node.offering.groupId) ?? getDeclaredFindings(pool, node);
      return { node, withoutDaemons, withDaemons, state };
    });
    const offlineWarnings =
      facts.types === PUBLISHED_TYPES
        ? listUnpublishedNames(pool).concat(findPublishedMismatch(pool) ?? [])
        : [];
    return { name: pool.name, warnings: live?.warnings ?? offlineWarnings, candidates };
  });

  return (workload) => {
    const { isDaemon, isAdmitted } = workload;
    const { nodeName, claims } = workload.pod;
    const uncheckedClaims = claims.filter(({ key }) => !checkedClaimKeys?.has(key));
    const pod = {
      ...workload.pod,
      nodeName: '',
      claims: claims.filter((claim) => !uncheckedClaims.includes(claim)),
    };
    const blockers = new Set(
      nodeName && !isAdmitted ? [`nodeName binds it to ${nodeName}, without the scheduler`] : [],
    );
    const unjudged = new Set([
      ...(arePodsKnown ? [] : listInterPodConstraints(pod)),
      ...workload.unjudged,
      ...uncheckedClaims.map(({ key }) => `the volume ${key.slice(key.indexOf('/') + 1)}`),
    ]);

    const verdicts = pools.map(({ name, warnings, candidates }) => {
      const fits = candidates.map(({ node, withoutDaemons, withDaemons, state }) => {
        const snapshot = (isDaemon ? withoutDaemons : withDaemons).fork();
        snapshot.removePod(workload.pod);
        const failures = checkFit(snapshot, pod, node.name);
        for (const failure of failures) {
          if (failure.kind === 'claim') blockers.add(describeFailure(failure));
          if (failure.kind === 'unsupported') unjudged.add(failure.feature);
        }
        const reasons = failures
          .filter(
            ({ kind }) =>
              !WORKLOAD_FAILURES.includes(kind) && (arePodsKnown || kind !== 'pod-affinity'),
          )
          .flatMap((failure) => describeReasons(failure, pod, node));
        return { offering: node.offering, reasons, state };
      });
      // Stock and limits are irrelevant to a pod that fits no offering of the pool.
      const includesState = !isDaemon && fits.some(({ reasons }) => reasons.length === 0);
      const findings = fits.map(({ offering, reasons, state }) => ({
        offering,
        doubts: state.doubts,
        reasons: includesState ? [...reasons, ...state.reasons] : reasons,
      }));
      return computePoolVerdict(name, findings, warnings);
    });
    return {
      workload,
      blockers: [...blockers],
      pools: verdicts.sort(compareVerdicts),
      notes: listNotes(workload),
      unjudged: [...unjudged],
    };
  };
}

/** What the config alone says about an offering. */
function getDeclaredFindings({ max, image }: Pool, node: NewNode): Findings {
  const { architecture, isKnownType, offering } = node;
  return {
    reasons: [
      ...(max === 0 ? ['its max is 0'] : []),
      ...(image[architecture] === undefined ? [`the pool has no image for ${architecture}`] : []),
    ],
    doubts: isKnownType
      ? []
      : [`the size and architecture of ${offering.serverType} are not known, and not judged`],
  };
}

function compareVerdicts(a: PoolVerdict, b: PoolVerdict): number {
  const byVerdict = VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict);
  return byVerdict || a.reasons.length - b.reasons.length;
}
