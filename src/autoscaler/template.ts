import type { FleetState } from '../fleet/context.ts';
import { buildNodeTemplate } from '../fleet/node-template.ts';
import { isBooting } from '../fleet/state/machine.ts';
import { hardwareOf } from '../hetzner/resolve-pool.ts';
import type { Hardware } from '../pools/capacity.ts';
import type { TemplateNode } from '../pools/template.ts';
import type { GroupView } from './pool-view.ts';

/**
 * Nothing fits on it. A group that has machines on their way and no template would fail the
 * scale-ups of every other (`ScaleUpOrchestrator.UpcomingNodes`, all versions). Tested in node-groups.test.ts.
 */
const NO_HARDWARE = { architecture: 'amd64', cores: 0, memoryGb: 0, diskGb: 0 } as const;

export function buildGroupTemplate(
  { pool, offering, machines }: GroupView,
  state: FleetState,
): TemplateNode {
  const now = state.clock.monotonic();
  // In the group of older shapes, the template stands for the machines that have yet to join.
  const model = offering ? undefined : (machines.find((m) => isBooting(m, now)) ?? machines[0]);
  const { serverType = '', location = '' } =
    offering ?? model?.spec ?? pool.resolved.offerings[0] ?? {};
  const hardware: Hardware =
    offering?.hardware ??
    (model?.server ? hardwareOf(model.server.server_type) : { ...NO_HARDWARE, name: serverType });
  const description = model && pool.descriptions.get(model.spec.shape);
  return buildNodeTemplate(pool, { hardware, location }, state, description);
}
