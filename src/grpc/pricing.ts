import { FleetError } from '../fleet/errors.ts';
import type { Resources } from '../pools/capacity.ts';
import type { RequestOf } from './messages.ts';
import { decodePodRequests } from './pod.ts';
import { fromSeconds } from './time.ts';

/** In milliseconds. */
export function durationOf(period: RequestOf<'PricingNodePrice' | 'PricingPodPrice'>): number {
  const start = period.startTimestamp ?? period.startTime;
  const end = period.endTimestamp ?? period.endTime;
  if (!start || !end) {
    throw new FleetError('invalid', 'a price needs startTimestamp and endTimestamp');
  }
  const duration = fromSeconds(end) - fromSeconds(start);
  if (duration < 0) throw new FleetError('invalid', 'the period to price ends before it starts');
  return duration;
}

export function requestsOf({ pod, pod_bytes: bytes }: RequestOf<'PricingPodPrice'>): Resources {
  return decodePodRequests(bytes.length > 0 ? bytes : pod);
}
