import type { NodeReader } from '../fleet/lifecycle/delete-guard.ts';
import type { Kubernetes, NodeCache } from '../kubernetes/contract.ts';
import type { ManagedServer } from '../fleet/managed-server.ts';
import type { NodeIndex, NodeRef } from '../fleet/sync/node-index.ts';

/** The fleet as Node sync sees it. */
export interface NodeSource {
  /** Whether this is the leader's provider. Nothing may be changed otherwise. */
  isActive(): boolean;
  /** As `isActive`, and for a moment after the autoscaler has left. */
  isLastLeader(): boolean;
  serverOf(node: NodeRef): ManagedServer | undefined;
  setNodes(nodes: NodeIndex, nodeReader: NodeReader): void;
  setClusterUid(uid: string): void;
  /** Calls back when an answer of `isActive` or `serverOf` may have changed. Returns the clean-up. */
  onChange(listener: () => void): () => void;
}

/** A loop that runs beside Node sync, on its cache of Nodes. */
export interface NodeController {
  /** Rejects when `signal` aborts. */
  run(signal: AbortSignal): Promise<never>;
  /** A Node or the fleet has changed. */
  wake(): void;
}

export interface NodeControllerContext {
  readonly kubernetes: Kubernetes;
  readonly nodes: NodeCache;
  /** The name on our marks. Those with another name are left alone. */
  readonly owner: string;
  /** Whether this is the leader's provider. Nothing may be changed otherwise. */
  readonly isActive: () => boolean;
}
