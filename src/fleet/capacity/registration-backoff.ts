import { DURATIONS } from '../durations.ts';

const FAILURES_TO_STOP = 3;

/** Stops a pool from buying server after server that never registers, as with an expired token. */
export class RegistrationBackoff {
  /** When the newest server that registered was created. */
  #newestRegistered = -Infinity;
  /** When the last few servers that never registered were created. */
  #failures: number[] = [];
  #lastFailureAt = -Infinity;

  /** A failure says nothing of the user-data if a server of its round, or a later one, registered. */
  get isActive(): boolean {
    const cutOff = this.#newestRegistered + DURATIONS.sameRound;
    return this.#failures.filter((createdAt) => createdAt > cutOff).length >= FAILURES_TO_STOP;
  }

  noteRegistered(createdAt: number): void {
    this.#newestRegistered = Math.max(this.#newestRegistered, createdAt);
  }

  noteFailed(createdAt: number, now: number): void {
    this.#failures = [...this.#failures, createdAt].slice(-FAILURES_TO_STOP);
    this.#lastFailureAt = now;
  }

  /** While it is active, one server is tried now and then. */
  get nextProbeAt(): number {
    return this.#lastFailureAt + DURATIONS.registrationProbe;
  }
}
