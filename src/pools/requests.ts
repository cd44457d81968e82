import { parseResources } from './capacity.ts';
import type { Quantities } from './pool.ts';

/** By resource name, extended ones too. CPU in millicores, the rest in bytes or pieces. */
export type Amounts = ReadonlyMap<string, number>;

interface HasResources {
  readonly resources?: { readonly requests?: Quantities; readonly limits?: Quantities };
}

interface ContainerResources extends HasResources {
  /** From the container's status. They exceed the requests while the container is resized down. */
  readonly allocated?: Quantities;
  readonly actuated?: Quantities;
}

/** The part of a pod's spec that its requests follow from. */
export interface PodResources extends HasResources {
  readonly containers: readonly ContainerResources[];
  readonly initContainers: readonly (ContainerResources & { readonly restartPolicy?: string })[];
  readonly overhead?: Quantities;
}

/** Throws on text that is no quantity. */
export function amountOf(name: string, quantity: string): number {
  return name === 'cpu'
    ? parseResources({ cpu: quantity }).cpu
    : parseResources({ memory: quantity }).memory;
}

/** The kubelet enforces these limits, and the scheduler reserves nothing for them. */
const LIMIT_ONLY_RESOURCES = new Set(['pids', 'swap']);

function amountsOf(quantities: Quantities = {}): Amounts {
  return new Map(
    Object.entries(quantities)
      .filter(([name]) => !LIMIT_ONLY_RESOURCES.has(name))
      .map(([name, text]) => [name, amountOf(name, text)]),
  );
}

function combine(all: readonly Amounts[], merge: (a: number, b: number) => number): Amounts {
  const combined = new Map<string, number>();
  const addAmount = (amount: number, name: string): void => {
    combined.set(name, merge(combined.get(name) ?? 0, amount));
  };
  for (const amounts of all) amounts.forEach(addAmount);
  return combined;
}

export const sumAmounts = (all: readonly Amounts[]): Amounts => combine(all, (a, b) => a + b);

/**
 * What the scheduler reserves for a pod, including 1 of the Node's `pods`. `defaults` apply to each
 * container that neither requests nor limits the resource.
 */
export function podRequests(spec: PodResources, defaults?: Quantities): Amounts {
  const getContainerRequests = ({
    resources,
    allocated,
    actuated,
  }: ContainerResources): Amounts => {
    // The API server takes a limit as the request, where there is none.
    const declared = { ...defaults, ...resources?.limits, ...resources?.requests };
    return combine([declared, allocated, actuated].map(amountsOf), Math.max);
  };
  // An init container runs beside the sidecars that started before it.
  const sidecars: Amounts[] = [];
  const startup = spec.initContainers.map((container) => {
    const requests = getContainerRequests(container);
    const during = sumAmounts([...sidecars, requests]);
    if (container.restartPolicy === 'Always') sidecars.push(requests);
    return during;
  });
  const running = sumAmounts([...sidecars, ...spec.containers.map(getContainerRequests)]);
  // The pod's own limit stands in only for a resource that no container requests.
  const requests = new Map([
    ...amountsOf(spec.resources?.limits),
    ...combine([running, ...startup], Math.max),
    ...amountsOf(spec.resources?.requests),
    ['pods', 1],
  ]);
  return sumAmounts([requests, amountsOf(spec.overhead)]);
}

const MEBIBYTE = 1024 ** 2;

/** `round` applies to bytes, which are shown in Mi. */
export function formatAmount(
  name: string,
  amount: number,
  round: (value: number) => number,
): string {
  if (name === 'cpu') return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  if (!/^(memory$|ephemeral-storage$|hugepages-)/.test(name)) return String(amount);
  const mebibytes = round(amount / MEBIBYTE);
  return mebibytes % 1024 === 0 ? `${mebibytes / 1024}Gi` : `${mebibytes}Mi`;
}
