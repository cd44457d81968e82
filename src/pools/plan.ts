import type { LabelsAndTaints, NodeDescription } from './description.ts';
import type { Config, Pool } from './pool.ts';

/** A pool with all that can be worked out offline. */
export interface PoolPlan {
  readonly pool: Pool;
  readonly description: NodeDescription;
  /** Exactly what is sent to Hetzner as `user_data`, but for a join token's placeholder. A secret. */
  readonly userData: string;
  /** Present when it has that placeholder: what is sent for the server with this token. */
  readonly userDataWith?: (joinToken: string) => string;
  /** Why the description's `delivery` is less than everything. */
  readonly obstacle?: string;
  /** How the user-data seems to contradict the pool, with the remedy. */
  readonly mismatch?: string;
  /** What the user-data registers each Node with, and the template lacks. */
  readonly undeclared?: LabelsAndTaints;
}

/** A config that has passed every offline check. */
export interface Plan {
  readonly config: Config;
  readonly pools: readonly PoolPlan[];
  /** The pools that `serve` has started without, each with what is wrong with it. */
  readonly refused: ReadonlyMap<string, string>;
}
