import {
  NodeIndex,
  selectOwnNode,
  type NodeLookup,
  type NodeRef,
} from '../fleet/sync/node-index.ts';

/** As opposed to the stand-in that the autoscaler makes up for an instance that has no Node. */
export function isRealNode({ name, providerID }: NodeRef): boolean {
  return name !== '' && name !== providerID;
}

/**
 * The Nodes that the autoscaler has asked about in this loop and the last. It asks about every Node
 * in every loop (`updateReadinessStats`), which is how we know of Nodes without Node sync.
 * Tested in autoscaler-unregistered.test.ts.
 */
export class NamedNodes {
  #thisLoop?: NodeIndex;
  #lastLoop?: NodeIndex;

  readonly nodeOf: NodeLookup = (server) => {
    // The current loop may have named only some of the server's Nodes so far.
    const named = [this.#lastLoop, this.#thisLoop].flatMap(
      (loop) => loop?.listCandidates(server) ?? [],
    );
    return selectOwnNode(server, [...new Map(named.map((node) => [node.name, node])).values()]);
  };

  add(node: NodeRef): void {
    const nodes = (this.#thisLoop ??= new NodeIndex());
    if (isRealNode(node)) nodes.add({ name: node.name, providerID: node.providerID });
  }

  /** For a cluster without Nodes, in which the autoscaler names none. */
  noteLoopReachedNodes(): void {
    this.#thisLoop ??= new NodeIndex();
  }

  /** False for a loop that did not get as far as the Nodes. */
  endLoop(): boolean {
    if (!this.#thisLoop) return false;
    [this.#lastLoop, this.#thisLoop] = [this.#thisLoop, undefined];
    return true;
  }

  clear(): void {
    this.#thisLoop = this.#lastLoop = undefined;
  }
}
