import type { Catalog } from '../../hetzner/catalog.ts';
import { resolvePool } from '../../hetzner/resolve-pool.ts';
import type { Plan } from '../../pools/plan.ts';
import { MINUTE, type Clock } from '../../time/clock.ts';
import { PoolState } from './pool.ts';

export interface AutoscalerTimers {
  readonly scaleDownUnneededTime: number;
  readonly maxNodeProvisionTime: number;
}

/** The declared pools, resolved against Hetzner's catalog. It sends no request. */
export class Pools {
  #byName: ReadonlyMap<string, PoolState> = new Map();
  #plan: Plan;
  /** The autoscaler's own defaults, until it has told us its flags. */
  #timers = { scaleDownUnneededTime: 10 * MINUTE, maxNodeProvisionTime: 15 * MINUTE };
  private readonly catalog: Catalog;
  private readonly clock: Clock;
  private readonly syncsNodes: boolean;

  constructor(plan: Plan, catalog: Catalog, clock: Clock, syncsNodes: boolean) {
    this.catalog = catalog;
    this.clock = clock;
    this.syncsNodes = syncsNodes;
    this.#plan = plan;
    this.declare(plan);
  }

  get plan(): Plan {
    return this.#plan;
  }

  /** Never changed: each `declare` makes a new map. */
  get byName(): ReadonlyMap<string, PoolState> {
    return this.#byName;
  }

  get(name: string): PoolState | undefined {
    return this.#byName.get(name);
  }

  all(): PoolState[] {
    return [...this.#byName.values()];
  }

  /** For an edited plan, and for the same one when the catalog has changed. */
  declare(plan: Plan): void {
    this.#plan = plan;
    this.#byName = new Map(
      plan.pools.map((poolPlan) => {
        const { pool } = poolPlan;
        const resolved = resolvePool(pool, this.catalog, this.clock.now());
        return [pool.name, new PoolState(poolPlan, resolved, this.syncsNodes, this.get(pool.name))];
      }),
    );
  }

  setAutoscalerTimers(timers: Partial<AutoscalerTimers>): void {
    this.#timers = {
      scaleDownUnneededTime: timers.scaleDownUnneededTime || this.#timers.scaleDownUnneededTime,
      maxNodeProvisionTime: timers.maxNodeProvisionTime || this.#timers.maxNodeProvisionTime,
    };
  }

  /** The pool's own setting, or else the autoscaler's flag. */
  timer({ plan }: PoolState, name: keyof AutoscalerTimers): number {
    return plan.pool.autoscaling[name] ?? this.#timers[name];
  }
}
