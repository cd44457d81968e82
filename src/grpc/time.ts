import { SECOND } from '../time/clock.ts';
import type { Decoded } from './messages.ts';

export const NANOS_PER_MS = 1e6;

/** The shape of protobuf's Duration and Timestamp, and of Kubernetes' Time. */
export type Seconds = Decoded<'Duration'>;

export function fromSeconds({ seconds, nanos }: Seconds): number {
  return seconds * SECOND + nanos / NANOS_PER_MS;
}

export function toSeconds(ms: number): Seconds {
  return { seconds: Math.trunc(ms / SECOND), nanos: Math.round((ms % SECOND) * NANOS_PER_MS) };
}
