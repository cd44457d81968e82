import type { Server } from '../../hetzner/schemas.ts';
import type { Clock } from '../../time/clock.ts';
import { DURATIONS } from '../durations.ts';
import { ownershipOf, readStored, type Owner, type Ownership } from '../stored-labels.ts';
import type { Machine, RequestedMachine, ServerMachine } from './machine.ts';

/** Orders what we learn from Hetzner, since a reply can arrive after a newer one. */
export type Tick = number;

/** What a reply from Hetzner does not decide. */
type ServerChanges = Partial<
  Omit<ServerMachine, 'name' | 'pool' | 'spec' | 'server' | 'stored' | 'replaces'>
>;

/** A server that has gone, or is no longer ours. */
interface FormerServer extends Pick<Machine, 'pool' | 'spec'> {
  readonly tick: Tick;
  readonly at: number;
}

/** Every machine with our cluster's name, and their only writer. It sends no request. */
export class MachineStore {
  #owner: Owner;
  readonly #byName = new Map<string, Machine>();
  readonly #byId = new Map<number, { machine: ServerMachine; tick: Tick }>();
  /** Without another cluster's. */
  readonly #byPool = new Map<string, Set<Machine>>();
  /** The part of `#byPool` that has `replaces`. Every request is admitted by it, in pools of any size. */
  readonly #replacements = new Map<string, Set<Machine>>();
  readonly #former = new Map<number, FormerServer>();
  /** Dead servers that were deleted without a replacement, which would have recorded that. */
  #deadDeletions: { readonly pool: string; readonly deadSince: number; readonly at: number }[] = [];
  #tick = 0;
  #version = 0;
  private readonly clock: Clock;
  /** The date at Hetzner, against which a server's age is told. */
  private readonly hetznerDate: () => number;
  private readonly onChange: (pool: string) => void;

  constructor(
    cluster: string,
    clock: Clock,
    hetznerDate: () => number,
    onChange: (pool: string) => void,
  ) {
    this.clock = clock;
    this.hetznerDate = hetznerDate;
    this.onChange = onChange;
    this.#owner = { cluster };
  }

  get owner(): Owner {
    return this.#owner;
  }

  /** Changes whenever a machine is added, removed or observed. */
  get version(): number {
    return this.#version;
  }

  ownership({ server }: ServerMachine): Ownership {
    return ownershipOf(server.labels, this.#owner);
  }

  ofPool(pool: string): ReadonlySet<Machine> {
    return this.#byPool.get(pool) ?? new Set();
  }

  boughtAsReplacements(pool: string): ReadonlySet<Machine> {
    return this.#replacements.get(pool) ?? new Set();
  }

  /** Another cluster's included. */
  servers(): ServerMachine[] {
    return Array.from(this.#byId.values(), ({ machine }) => machine);
  }

  /** False once the machine is gone, and for another cluster's. */
  has(machine: Machine): boolean {
    return this.ofPool(machine.pool).has(machine);
  }

  named(name: string): Machine | undefined {
    const machine = this.#byName.get(name);
    return machine && this.has(machine) ? machine : undefined;
  }

  withId(id: number | undefined): ServerMachine | undefined {
    const machine = id === undefined ? undefined : this.#byId.get(id)?.machine;
    return machine && this.has(machine) ? machine : undefined;
  }

  formerServer(id: number | undefined): FormerServer | undefined {
    return id === undefined ? undefined : this.#former.get(id);
  }

  noteDeadDeletion({ pool, dead }: ServerMachine): void {
    if (dead) this.#deadDeletions.push({ pool, deadSince: dead.since, at: this.clock.monotonic() });
  }

  /** The date of each recent one's death. */
  listDeadDeletions(pool: string): number[] {
    const earliest = this.clock.monotonic() - DURATIONS.recentFailure;
    this.#deadDeletions = this.#deadDeletions.filter(({ at }) => at > earliest);
    return this.#deadDeletions.filter((each) => each.pool === pool).map((each) => each.deadSince);
  }

  /** Take one before asking Hetzner about servers, and hand it back with the reply. */
  tick(): Tick {
    return ++this.#tick;
  }

  /** Whether we know something of this server that a request sent at `askedAt` could not. */
  knowsBetter(id: number, askedAt: Tick): boolean {
    return (this.#byId.get(id)?.tick ?? this.#former.get(id)?.tick ?? 0) > askedAt;
  }

  add(request: Omit<RequestedMachine, 'knownSince'>): RequestedMachine {
    const machine = { ...request, knownSince: this.clock.monotonic() };
    this.#index(machine);
    return machine;
  }

  /** Takes in a reply to a request sent at `askedAt`. Returns the server's machine, if it has one. */
  observe(server: Server, askedAt: Tick): ServerMachine | undefined {
    const known = this.#byId.get(server.id)?.machine;
    if (this.knowsBetter(server.id, askedAt)) return known;
    if (ownershipOf(server.labels, this.#owner) === 'none') {
      if (known) this.remove(known);
      return undefined;
    }
    const requested = this.#byName.get(server.name);
    const earlier = known ?? (requested?.server ? undefined : requested);
    if (earlier) this.#unindex(earlier);
    const machine = Object.assign(earlier ?? {}, this.#describe(server, earlier));
    // A new server counts from now: any listing still on its way may have begun before it existed.
    this.#byId.set(server.id, { machine, tick: known ? askedAt : this.tick() });
    this.#index(machine);
    return machine;
  }

  update(machine: ServerMachine, changes: ServerChanges): void {
    Object.assign(machine, changes);
    this.onChange(machine.pool);
  }

  setRequestPhase(machine: RequestedMachine, phase: RequestedMachine['phase']): void {
    Object.assign(machine, { phase });
    this.onChange(machine.pool);
  }

  remove(machine: Machine): void {
    this.#unindex(machine);
    const { server, pool, spec } = machine;
    if (!server || !this.#byId.delete(server.id)) return;
    const now = this.clock.monotonic();
    for (const [id, { at }] of this.#former) {
      if (now - at < DURATIONS.formerMachine) break;
      this.#former.delete(id);
    }
    this.#former.set(server.id, { pool, spec, tick: this.tick(), at: now });
  }

  setClusterUid(uid: string | undefined): void {
    this.#owner = { ...this.#owner, uid };
    for (const machine of this.servers()) {
      this.#unindex(machine);
      this.#index(machine);
    }
  }

  #describe(server: Server, earlier: Machine | undefined): ServerMachine {
    const now = this.clock.monotonic();
    const stored = readStored(server.labels);
    const isDeleting = server.status === 'deleting' || stored.termination !== undefined;
    const phase = earlier?.server && earlier.phase.name !== 'deleting' ? earlier.phase : undefined;
    return {
      name: server.name,
      pool: stored.pool,
      spec: {
        shape: stored.shape,
        record: stored.record,
        serverType: server.server_type.name,
        location: server.location.name,
      },
      replaces: stored.replaces,
      knownSince: earlier?.knownSince ?? now,
      server,
      stored,
      phase: isDeleting ? { name: 'deleting' } : (phase ?? { name: 'provisioning' }),
      createdAt: earlier?.server
        ? earlier.createdAt
        : now - Math.max(0, this.hetznerDate() - server.created),
    };
  }

  #index(machine: Machine): void {
    this.#version++;
    this.#byName.set(machine.name, machine);
    if (machine.server && this.ownership(machine) === 'foreign') return;
    for (const index of [this.#byPool, ...(machine.replaces ? [this.#replacements] : [])]) {
      index.getOrInsertComputed(machine.pool, () => new Set()).add(machine);
    }
    this.onChange(machine.pool);
  }

  #unindex(machine: Machine): void {
    this.#version++;
    if (this.#byName.get(machine.name) === machine) this.#byName.delete(machine.name);
    this.#byPool.get(machine.pool)?.delete(machine);
    this.#replacements.get(machine.pool)?.delete(machine);
    this.onChange(machine.pool);
  }
}
