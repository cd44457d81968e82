import type { NodeTaint } from '../../kubernetes/node.ts';
import type { Resources } from '../../pools/capacity.ts';
import { providerIdOf } from '../provider-id.ts';

export interface NodeRef {
  readonly name: string;
  readonly providerID: string;
}

/** A Node that exists. The autoscaler only names it, and Node sync also knows its `status`. */
export interface ObservedNode extends NodeRef {
  readonly status?: {
    readonly createdAt?: number;
    readonly ready: boolean;
    readonly notReadySince?: number;
    readonly cordoned?: boolean;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly taints?: readonly NodeTaint[];
    readonly capacity: Resources;
    readonly allocatable: Resources;
    readonly declaredFeatures?: readonly string[];
  };
}

export interface ServerRef {
  readonly id: number;
  readonly name: string;
}

/** A server's own Node. `duplicates` names the other Nodes that have the server's providerID. */
export type OwnNode = ObservedNode & { readonly duplicates?: readonly string[] };

export type NodeLookup = (server: ServerRef) => OwnNode | undefined;

/**
 * Selects the server's own Node from `candidates`, which have its name or its providerID. Any
 * kubelet can register with any providerID, so the server's name counts first, and then age.
 */
export function selectOwnNode(
  server: ServerRef,
  candidates: readonly ObservedNode[],
): OwnNode | undefined {
  if (candidates.length <= 1) return candidates[0];
  const validIds = ['', providerIdOf(server.id)];
  const [own, ...others] = candidates
    .filter(({ providerID }) => validIds.includes(providerID))
    .toSorted(
      (a, b) =>
        Number(b.name === server.name) - Number(a.name === server.name) ||
        (a.status?.createdAt ?? 0) - (b.status?.createdAt ?? 0) ||
        a.name.localeCompare(b.name),
    );
  return own && { ...own, duplicates: others.map(({ name }) => name) };
}

/** The name of the server's own Node, if `node` is another Node. */
export function findConflictingNodeName(
  node: NodeRef,
  server: ServerRef,
  nodeOf: NodeLookup,
): string | undefined {
  const ownName = nodeOf(server)?.name;
  return ownName === node.name ? undefined : ownName;
}

/** The autoscaler's own bounds for a healthy cluster. */
const OUTAGE = { count: 3, share: 0.45 };

/** Nodes, to be looked up by their servers. */
export class NodeIndex {
  readonly #byName = new Map<string, ObservedNode>();
  readonly #byProviderId = new Map<string, Set<ObservedNode>>();
  readonly #notReady = new Set<string>();
  #declaredFeatures?: readonly string[];

  readonly nodeOf: NodeLookup = (server) => selectOwnNode(server, this.listCandidates(server));

  /** The Nodes that have the server's providerID or its name. */
  listCandidates({ id, name }: ServerRef): ObservedNode[] {
    const matching = [...(this.#byProviderId.get(providerIdOf(id)) ?? [])];
    const named = this.#byName.get(name);
    return named && !matching.includes(named) ? [...matching, named] : matching;
  }

  get isOutage(): boolean {
    return this.#notReady.size > Math.max(OUTAGE.count, this.#byName.size * OUTAGE.share);
  }

  /** The features that any Node declares, or undefined if there is no Node. */
  listDeclaredFeatures(): readonly string[] | undefined {
    if (this.#byName.size === 0) return undefined;
    return (this.#declaredFeatures ??= [
      ...new Set(this.#byName.values().flatMap(({ status }) => status?.declaredFeatures ?? [])),
    ].sort());
  }

  add(node: ObservedNode): void {
    this.delete(node.name);
    this.#byName.set(node.name, node);
    this.#byProviderId.getOrInsertComputed(node.providerID, () => new Set()).add(node);
    if (node.status?.ready === false) this.#notReady.add(node.name);
  }

  delete(name: string): void {
    const node = this.#byName.get(name);
    this.#byName.delete(name);
    this.#notReady.delete(name);
    this.#declaredFeatures = undefined;
    if (!node) return;
    const matching = this.#byProviderId.get(node.providerID);
    matching?.delete(node);
    if (matching?.size === 0) this.#byProviderId.delete(node.providerID);
  }
}
