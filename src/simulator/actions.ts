import type { Clock } from '../time/clock.ts';

export type Command =
  | 'create_server'
  | 'attach_to_network'
  | 'start_server'
  | 'rebuild_server'
  | 'delete_server'
  | 'apply_firewall'
  | 'remove_firewall';

export interface Action {
  readonly id: number;
  readonly command: Command;
  readonly serverId: number;
  readonly started: number;
  readonly due: number;
  status: 'running' | 'success' | 'error';
  /** The code that it fails with when it is due. */
  readonly failure?: string;
}

/** Actions end when someone looks after they are due, so the simulator needs no timers. */
export class Actions {
  readonly #clock: Clock;
  readonly #all = new Map<number, Action>();
  readonly #running: { action: Action; onEnd: (action: Action) => void }[] = [];
  #lastId = 2 ** 49;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get(id: number): Action | undefined {
    this.settle();
    return this.#all.get(id);
  }

  start(
    fields: Pick<Action, 'command' | 'serverId' | 'due' | 'failure'>,
    onEnd: (action: Action) => void,
  ): Action {
    const action: Action = {
      id: ++this.#lastId,
      started: this.#clock.now(),
      status: 'running',
      ...fields,
    };
    this.#all.set(action.id, action);
    const index = this.#running.findLastIndex((other) => other.action.due <= action.due) + 1;
    this.#running.splice(index, 0, { action, onEnd });
    return action;
  }

  settle(): void {
    const now = this.#clock.now();
    for (let next = this.#running[0]; next && next.action.due <= now; next = this.#running[0]) {
      this.#running.shift();
      next.action.status = next.action.failure ? 'error' : 'success';
      next.onEnd(next.action);
    }
  }
}
