import { allocatableOf, mapResources, type Resources } from '../../pools/capacity.ts';
import type { EffectiveSettings } from '../../pools/kubelet.ts';

/** Enough to outvote a few odd Nodes. */
const SAMPLES_PER_TYPE = 9;

interface Sample {
  readonly allocatable: Resources;
  /** What the Node reserves beyond the kubelet settings that we know of. */
  readonly extraReserved: Resources;
}

/**
 * What the Nodes of one pool agree on, since users' own user-data often reserves more than the pool
 * declares. Nodes keep their say after they have gone, so that a pool at zero still knows.
 */
export class LearnedAllocatable {
  /** By server type, and then by server id. */
  readonly #samples = new Map<string, Map<number, Sample>>();

  observe(
    server: { readonly id: number; readonly type: string },
    node: { readonly capacity: Resources; readonly allocatable: Resources },
    kubelet: EffectiveSettings,
  ): void {
    const samples = this.#samples.getOrInsertComputed(server.type, () => new Map());
    if (!samples.has(server.id) && samples.size === SAMPLES_PER_TYPE) {
      const oldest = Math.min(...samples.keys());
      if (server.id < oldest) return;
      samples.delete(oldest);
    }
    // A Node counts with the most that it has shown, so that one low report changes nothing.
    const before = samples.get(server.id);
    const expected = allocatableOf({ ...node.capacity, pods: kubelet.maxPods }, kubelet);
    samples.set(server.id, {
      allocatable: mapResources((name) =>
        Math.max(node.allocatable[name], before?.allocatable[name] ?? 0),
      ),
      extraReserved: mapResources((name) =>
        Math.min(expected[name] - node.allocatable[name], before?.extraReserved[name] ?? Infinity),
      ),
    });
  }

  /** A type that has had no Node yet is taken to reserve as much as the pool's other types. */
  correct(serverType: string, predicted: Resources): Resources {
    const own = [...(this.#samples.get(serverType)?.values() ?? [])];
    const all = [...this.#samples.values()].flatMap((samples) => [...samples.values()]);
    return mapResources((name) => {
      // A kubelet registers before it has measured everything, and shows zero for the rest.
      const measured = (sample: Sample): boolean => sample.allocatable[name] > 0;
      const estimates = own.some(measured)
        ? own.filter(measured).map(({ allocatable }) => allocatable[name])
        : all.filter(measured).map(({ extraReserved }) => predicted[name] - extraReserved[name]);
      return Math.max(0, Math.min(predicted[name], upperMedian(estimates) ?? Infinity));
    });
  }
}

function upperMedian(values: readonly number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}
