import type { Hardware } from '../pools/capacity.ts';
import type { NodeDescription } from '../pools/description.ts';
import { isStartupTaint } from '../pools/taints.ts';
import { templateOf, type TemplateNode } from '../pools/template.ts';
import type { FleetState } from './context.ts';
import type { PoolState } from './state/pool.ts';

type TemplatePool = Pick<PoolState, 'plan' | 'allocatable' | 'declaredFeatures'>;

interface TemplateState extends Pick<FleetState, 'listDeclaredFeatures'> {
  readonly pools: Pick<FleetState['pools'], 'plan'>;
}

interface TemplateOffering {
  readonly hardware?: Hardware;
  readonly location: string;
}

/**
 * The Node that `offering` would give once it has started, or undefined if its server type is
 * unknown. `description` is for a server that was launched under an earlier declaration.
 */
export function buildNodeTemplate(
  pool: TemplatePool,
  offering: Required<TemplateOffering>,
  state: TemplateState,
  description?: NodeDescription,
): TemplateNode;
export function buildNodeTemplate(
  pool: TemplatePool,
  offering: TemplateOffering,
  state: TemplateState,
): TemplateNode | undefined;
export function buildNodeTemplate(
  pool: TemplatePool,
  { hardware, location }: TemplateOffering,
  state: TemplateState,
  description = pool.plan.description,
): TemplateNode | undefined {
  if (!hardware) return undefined;
  const template = templateOf(description, hardware, location);
  return {
    ...template,
    taints: template.taints.filter((taint) => !isStartupTaint(taint, state.pools.plan.config)),
    allocatable: pool.allocatable.correct(hardware.name, template.allocatable),
    // The fallbacks err toward having a feature. A feature too many costs one server, whose Node
    // then corrects the template. A feature too few would keep the pool at zero for good.
    declaredFeatures:
      pool.declaredFeatures.features ?? state.listDeclaredFeatures() ?? template.declaredFeatures,
  };
}
