import type { Labels } from '../pools/labels.ts';
import { getLabel, type LabelSelector } from './label-selector.ts';
import type { AffinityTerm } from './pod-constraints.ts';
import type { PodInfo } from './pod-info.ts';

const createSet = (): Set<string> => new Set();

/** The pods of one namespace. */
class LabelIndex {
  readonly nodeNames = new Map<Labels, Set<string>>();
  /** By label key and then by value, for the keys that a selector has used. */
  readonly #byKey = new Map<string, Map<string | undefined, Labels[]>>();

  addPod(labels: Labels, nodeName: string): void {
    if (!this.nodeNames.has(labels)) {
      for (const [key, byValue] of this.#byKey)
        byValue.getOrInsert(getLabel(labels, key), []).push(labels);
    }
    this.nodeNames.getOrInsertComputed(labels, createSet).add(nodeName);
  }

  /** A superset of the labels that match `selector`. */
  listCandidates(selector: LabelSelector): Iterable<Labels> {
    let shortest: Labels[] | undefined;
    for (const { key, operator, values = [] } of selector ?? []) {
      if (operator !== 'In' || values.length !== 1) continue;
      const byValue = this.#byKey.getOrInsertComputed(key, () =>
        Map.groupBy(this.nodeNames.keys(), (labels) => getLabel(labels, key)),
      );
      const candidates = byValue.get(values[0]) ?? [];
      if (!shortest || candidates.length < shortest.length) shortest = candidates;
    }
    return shortest ?? this.nodeNames.keys();
  }
}

/**
 * The names of the Nodes that may have a pod with a given property. Entries are never removed, so
 * all forks of a snapshot share one index, and a reader verifies each hit against its own NodeInfo.
 */
export class PodIndex {
  /** By namespace, then by the labels object that replicas share. */
  readonly byLabels = new Map<string, LabelIndex>();
  readonly byAffinityTerm = new Map<AffinityTerm, Set<string>>();
  readonly byClaimKey = new Map<string, Set<string>>();

  addPod(pod: PodInfo, nodeName: string): void {
    this.byLabels
      .getOrInsertComputed(pod.namespace, () => new LabelIndex())
      .addPod(pod.labels, nodeName);
    for (const term of pod.constraints.affinityTerms) {
      this.byAffinityTerm.getOrInsertComputed(term, createSet).add(nodeName);
    }
    for (const { key } of pod.claims)
      this.byClaimKey.getOrInsertComputed(key, createSet).add(nodeName);
  }
}
