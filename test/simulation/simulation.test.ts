import { afterEach, describe, expect, it, vi } from 'vitest';
import { Session } from '../../src/autoscaler/leadership.ts';
import { ScaleUps } from '../../src/autoscaler/scale-ups.ts';
import { admit } from '../../src/fleet/capacity/admit.ts';
import { createServerOnce } from '../../src/fleet/lifecycle/create-server.ts';
import { JoinTokens } from '../../src/fleet/lifecycle/join-tokens.ts';
import { PrimaryIps } from '../../src/fleet/lifecycle/primary-ips.ts';
import { Termination } from '../../src/fleet/lifecycle/termination.ts';
import { AddressClaims } from '../../src/fleet/state/address-claims.ts';
import { MachineStore } from '../../src/fleet/state/store.ts';
import { ownershipOf, withJoinToken } from '../../src/fleet/stored-labels.ts';
import { mayHaveLowerPrice } from '../../src/hetzner/price-changes.ts';
import { readClusterPod } from '../../src/kubernetes/objects/pod.ts';
import { readWorkload } from '../../src/kubernetes/objects/workload.ts';
import { DRAIN_HISTORY_PERIOD, OLD_PRICE_PERIOD, playHistory } from './history.ts';

vi.mock('../../src/fleet/lifecycle/create-server.ts', { spy: true });
vi.mock('../../src/fleet/capacity/admit.ts', { spy: true });
vi.mock('../../src/fleet/stored-labels.ts', { spy: true });
vi.mock('../../src/hetzner/price-changes.ts', { spy: true });
vi.mock('../../src/kubernetes/objects/pod.ts', { spy: true });
vi.mock('../../src/kubernetes/objects/workload.ts', { spy: true });

const actual = {
  ...(await vi.importActual('../../src/kubernetes/objects/pod.ts')),
  ...(await vi.importActual('../../src/kubernetes/objects/workload.ts')),
};

const seeds = (count) => Array.from({ length: count }, (_, i) => i + 1);
const listDrainSeeds = (count) => seeds(count).map((seed) => seed * DRAIN_HISTORY_PERIOD);

async function firstFault(candidates) {
  for (const seed of candidates) {
    const fault = await playHistory(seed).then(
      () => undefined,
      (error) => error.message,
    );
    // The spies would otherwise keep every call.
    vi.clearAllMocks();
    if (fault) return fault;
  }
}

afterEach(() => {
  vi.resetAllMocks();
  vi.restoreAllMocks();
});

describe('the seeded simulation', { timeout: 600_000 }, () => {
  it('keeps every invariant through random faults, restarts and edits', async () => {
    expect(await firstFault(seeds(60))).toBeUndefined();
  });

  it('replays a history from its seed', async () => {
    const requests = await playHistory(7);
    expect(requests.length).toBeGreaterThan(20);
    expect(await playHistory(7)).toEqual(requests);
  });

  it('notices a broken ownership check', async () => {
    ownershipOf.mockReturnValue('ours');
    expect(await firstFault(seeds(60))).toMatch(/which is not ours|does not resolve/);
  });

  it('notices a create that is repeated under a new name', async () => {
    createServerOnce.mockImplementation((request, beforeSend, { client }) =>
      client
        .createServer(request, { beforeSend })
        .catch(() => client.createServer({ ...request, name: `${request.name}x` }, { beforeSend })),
    );
    expect(await firstFault(seeds(60))).toMatch(/which nobody asked for/);
  });

  it('notices a create whose lost reply is taken for a failure', async () => {
    createServerOnce.mockImplementation((request, beforeSend, { client }) =>
      client.createServer(request, { beforeSend }),
    );
    expect(await firstFault(seeds(60))).toMatch(/which exists|servers for|above its max/);
  });

  it('notices a stale listing that is believed', async () => {
    vi.spyOn(MachineStore.prototype, 'knowsBetter').mockReturnValue(false);
    expect(await firstFault(seeds(300))).toMatch(/listed again|lost sight|servers for/);
  });

  it('notices booting servers that are bought again', async () => {
    vi.spyOn(ScaleUps.prototype, 'isCounted').mockReturnValue(true);
    expect(await firstFault(seeds(300))).toMatch(/servers for/);
  });

  it('notices join tokens that are left to expire', async () => {
    vi.spyOn(JoinTokens.prototype, 'collectGarbage').mockResolvedValue(undefined);
    expect(await firstFault(seeds(60))).toMatch(/is not revoked/);
  });

  it('notices join tokens that a restart forgets', async () => {
    withJoinToken.mockImplementation((labels) => labels);
    expect(await firstFault(seeds(300))).toMatch(/is not revoked/);
  });

  it('notices a server that comes up with a new address', async () => {
    vi.spyOn(PrimaryIps.prototype, 'acquire').mockReturnValue({ request: {} });
    expect(await firstFault(seeds(60))).toMatch(/without a reserved address/);
  });

  it('notices machines that race for an address', async () => {
    const firstListed = ({ spec }, { resolved }) =>
      resolved.addresses?.usable.find(
        (ip) => ip.location.name === spec.location && !ip.assignee_id,
      );
    vi.spyOn(AddressClaims.prototype, 'of').mockImplementation(firstListed);
    expect(await firstFault(seeds(60))).toMatch(/raced for an address/);
  });

  it('notices an eviction that ignores inter-pod constraints', async () => {
    const unconstrained = { affinity: undefined, topologySpreadConstraints: undefined };
    readClusterPod.mockImplementation((raw) =>
      actual.readClusterPod({ ...raw, spec: { ...raw.spec, ...unconstrained } }),
    );
    expect(await firstFault(listDrainSeeds(100))).toMatch(/invariant 10/);
  });

  it('notices a last ready pod that is evicted without a surge', async () => {
    readWorkload.mockImplementation((kind, raw) => ({
      ...actual.readWorkload(kind, raw),
      maySurge: false,
    }));
    expect(await firstFault(listDrainSeeds(100))).toMatch(/invariant 11/);
  });

  it('notices a server that is deleted before its pods are ready elsewhere', async () => {
    readClusterPod.mockImplementation((raw) => {
      const pod = actual.readClusterPod(raw);
      return pod.controller?.kind === 'StatefulSet' ? { ...pod, isReady: true } : pod;
    });
    expect(await firstFault(listDrainSeeds(100))).toMatch(/invariant 12/);
  });

  it('notices a server with an older price that is bought again', async () => {
    mayHaveLowerPrice.mockReturnValue(false);
    const oldPriceSeeds = seeds(50).map((seed) => seed * OLD_PRICE_PERIOD);
    expect(await firstFault(oldPriceSeeds)).toMatch(/invariant 14/);
  });

  it('notices a max that is not enforced', async () => {
    admit.mockImplementation((pool, { location }, { addresses }) => ({
      room: addresses.free(pool, location)?.length ?? 100,
      reason: '',
    }));
    expect(await firstFault(seeds(60))).toMatch(/above its max/);
  });

  it('notices orders that outlive their autoscaler', async () => {
    vi.spyOn(Session.prototype, 'isRequestActive').mockReturnValue(true);
    expect(await firstFault(seeds(60))).toMatch(/no autoscaler led|autoscaler that has gone/);
  });

  it('notices an accepted delete that a restart drops', async () => {
    vi.spyOn(Termination.prototype, 'resume').mockReturnValue(undefined);
    expect(await firstFault(seeds(60))).toMatch(/billed for|is not finished|is unreported/);
  });
});
