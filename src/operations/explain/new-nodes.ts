import { buildNodeTemplate } from '../../fleet/node-template.ts';
import { LearnedAllocatable } from '../../fleet/state/learned-allocatable.ts';
import { LearnedFeatures } from '../../fleet/state/learned-features.ts';
import { NodeIndex } from '../../fleet/sync/node-index.ts';
import type { ClusterNode } from '../../kubernetes/node.ts';
import { formatResources, parseResources } from '../../pools/capacity.ts';
import {
  INSTANCE_TYPE_LABEL,
  OUTDATED_LABEL,
  POOL_LABEL,
  type Labels,
} from '../../pools/labels.ts';
import { offeringsOf, type Offering } from '../../pools/offerings.ts';
import type { Plan, PoolPlan } from '../../pools/plan.ts';
import type { Architecture } from '../../pools/pool.ts';
import { PUBLISHED_TYPES, type ListedType } from '../../pools/published-types.ts';
import { toSchedulingNode, type SchedulingNode } from '../../scheduling/node-info.ts';

/** The Node that one offering of a pool would add. */
export interface NewNode extends SchedulingNode {
  readonly offering: Offering;
  readonly architecture: Architecture;
  readonly serverLabels: Labels;
  /** If not, its architecture is a guess, and its size is that of the largest known type. */
  readonly isKnownType: boolean;
}

/** For each pool: one Node for each offering, and for an unknown server type one for each architecture. */
export function buildNewNodes(
  plan: Plan,
  types: readonly ListedType[],
  nodes: readonly ClusterNode[],
): Map<PoolPlan, NewNode[]> {
  const nodeIndex = new NodeIndex();
  for (const node of nodes) nodeIndex.add({ ...node, status: node });
  const state = { pools: { plan }, listDeclaredFeatures: () => nodeIndex.listDeclaredFeatures() };

  const getLargest = (size: 'cores' | 'memoryGb' | 'diskGb'): number =>
    Math.max(...[...types, ...PUBLISHED_TYPES].map((type) => type[size]));

  const buildPoolNodes = (poolPlan: PoolPlan): NewNode[] => {
    const { pool, description } = poolPlan;
    const learned = { plan: poolPlan, ...learnFromNodes(poolPlan, nodes) };
    return offeringsOf(pool, types).flatMap((offering) => {
      const { serverType: name, location } = offering;
      const known = types.find((type) => type.name === name);
      const guesses = (Object.keys(pool.image) as Architecture[]).map((architecture) => ({
        name,
        architecture,
        cores: getLargest('cores'),
        memoryGb: getLargest('memoryGb'),
        diskGb: getLargest('diskGb'),
      }));
      return (known ? [known] : guesses).map((hardware) => {
        const template = buildNodeTemplate(learned, { hardware, location }, state);
        return {
          ...toSchedulingNode(template),
          // Rounded as it is for the autoscaler.
          allocatable: parseResources(formatResources(template.allocatable)),
          offering,
          architecture: hardware.architecture,
          serverLabels: description.serverLabels,
          isKnownType: known !== undefined,
        };
      });
    });
  };
  return new Map(plan.pools.map((poolPlan) => [poolPlan, buildPoolNodes(poolPlan)]));
}

/** What `serve` learns from the pool's current Nodes, without the need for a Hetzner token. */
function learnFromNodes(
  { description: { pool, effectiveKubelet } }: PoolPlan,
  nodes: readonly ClusterNode[],
): { allocatable: LearnedAllocatable; declaredFeatures: LearnedFeatures } {
  const allocatable = new LearnedAllocatable();
  const declaredFeatures = new LearnedFeatures();
  for (const node of nodes) {
    const { [POOL_LABEL]: nodePool, [INSTANCE_TYPE_LABEL]: type } = node.labels;
    const id = Number(/^hcloud:\/\/(\d+)$/.exec(node.providerID)?.[1]);
    if (nodePool === pool && type && id && !(OUTDATED_LABEL in node.labels)) {
      allocatable.observe({ id, type }, node, effectiveKubelet);
      declaredFeatures.observe(id, node.declaredFeatures);
    }
  }
  return { allocatable, declaredFeatures };
}
