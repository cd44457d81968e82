import pLimit from 'p-limit';
import { uncordonPatch } from './cordon.ts';
import { decideRelease, merged } from './decide.ts';
import { backoffMark, readMarks } from './marks.ts';
import type { Kubernetes } from '../kubernetes/contract.ts';
import { SCALE_DOWN_DISABLED, type ClusterNode, type NodePatch } from '../kubernetes/node.ts';

const CONCURRENCY = 8;
const ROUNDS = 5;

interface Release {
  /** Without one, it is for every installation. */
  readonly owner?: string;
  /** A provider that stops leaves these, since it may be the pod that a drain has just evicted. */
  readonly cordons?: boolean;
  readonly signal?: AbortSignal;
}

/** Takes back our holds. Returns the Nodes' names. */
export async function releaseHolds(
  kubernetes: Kubernetes,
  { owner, cordons, signal }: Release,
): Promise<string[]> {
  const released = new Set<string>();
  const failures = new Map<string, string>();
  // A patch that loses to another writer needs a fresh listing, which also confirms the others.
  for (let round = 0; ; round++) {
    const nodes = await kubernetes.listNodes(signal);
    if (cordons) await reattachPods(kubernetes, nodes, { owner, signal });
    const held = nodes.flatMap((node) => {
      const patches = [
        decideRelease(node, owner)?.patch,
        ...(cordons ? [uncordonPatch(node, owner), clearBackoff(node, owner)] : []),
      ];
      return patches.some(Boolean) ? [{ node, patch: merged(patches) }] : [];
    });
    if (held.length === 0) break;
    if (round === ROUNDS) {
      const lines = held.map(
        ({ node }) =>
          `  ${node.name}: ${failures.get(node.name) ?? 'the hold or cordon was set again. Stop the provider, and retry'}`,
      );
      throw new Error(['These Nodes are still held:', ...lines].join('\n'));
    }
    await pLimit(CONCURRENCY).map(held, async ({ node, patch }) => {
      try {
        const patched = await kubernetes.patchNode(node, patch, signal);
        // Where a person has taken the annotation over, only our mark has gone.
        if (
          patched &&
          (patched.cordoned !== node.cordoned || !(SCALE_DOWN_DISABLED in patched.annotations))
        )
          released.add(node.name);
      } catch (error) {
        failures.set(node.name, (error as Error).message);
      }
    });
  }
  return [...released].sort();
}

/** The backoff names no owner, so it goes unless another installation has marked the Node. */
function clearBackoff(node: ClusterNode, owner: string | undefined): NodePatch | undefined {
  const isOwn = !isMarkedByOther(node, owner) && readMarks(node.annotations).backoff;
  return isOwn ? { annotations: backoffMark(undefined) } : undefined;
}

function isMarkedByOther(node: ClusterNode, owner: string | undefined): boolean {
  return uncordonPatch(node) !== undefined && uncordonPatch(node, owner) === undefined;
}

/** Gives each pod that a drain has detached back to its ReplicaSet. */
async function reattachPods(
  kubernetes: Kubernetes,
  nodes: readonly ClusterNode[],
  { owner, signal }: Release,
): Promise<void> {
  const foreign = new Set(
    nodes.filter((node) => isMarkedByOther(node, owner)).map(({ name }) => name),
  );
  const pods = await kubernetes.listDetachedPods(signal);
  await pLimit(CONCURRENCY).map(
    pods.filter(({ nodeName }) => !foreign.has(nodeName)),
    (pod) => kubernetes.reattachPod(pod),
  );
}
