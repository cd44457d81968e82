// What keeps an offering from being bought now, whatever the pod.
import { admit } from '../../fleet/capacity/admit.ts';
import type { FleetState } from '../../fleet/context.ts';
import type { FleetReport } from '../../fleet/status/report.ts';
import type { Findings } from './verdict.ts';

export interface PoolFindings {
  /** By group id. A pool by requirement omits the offerings that are not sold. */
  readonly offerings: ReadonlyMap<string, Findings>;
  readonly warnings: readonly string[];
}

/** By pool name. `report` adds the backoffs that only the leader's process has in its state. */
export function collectFleetFindings(
  state: FleetState,
  report: FleetReport,
): Map<string, PoolFindings> {
  const findings = new Map<string, PoolFindings>();
  for (const pool of state.pools.all()) {
    const {
      problems = [],
      warnings = [],
      offerings = [],
    } = report.pools.find(({ name }) => name === pool.name) ?? {};
    const relevantOfferings = pool.resolved.offerings.filter(
      ({ fault }) => !(pool.plan.pool.requirements && fault?.kind === 'not-sold'),
    );
    const entries = relevantOfferings.map((offering) => {
      const { groupId, flagged } = offering;
      const { stock, pausedBy, delay } = offerings.find((each) => each.groupId === groupId) ?? {};
      const { room, reason, failure } = admit(pool, offering, state);
      const reasons = [...problems];
      if (stock === 'sold-out') reasons.push('sold out');
      else if (pausedBy && problems.length === 0) reasons.push(`paused for ${pausedBy}`);
      if (room <= 0 && !(failure && reasons.length > 0)) reasons.push(reason);
      return { groupId, flagged, reasons, doubts: delay ? [delay] : [] };
    });
    // As in `openOfferings`, Hetzner's flag closes an offering only while another one is open.
    const hasOpenOffering = entries.some(
      ({ flagged, reasons }) => !flagged && reasons.length === 0,
    );
    for (const { reasons, doubts } of entries.filter(({ flagged }) => flagged)) {
      (hasOpenOffering ? reasons : doubts).push('Hetzner announces no stock');
    }
    findings.set(pool.name, {
      offerings: new Map(entries.map((entry) => [entry.groupId, entry])),
      warnings,
    });
  }
  return findings;
}
