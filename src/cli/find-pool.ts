import { nearMiss } from '../config/issues.ts';
import type { Plan, PoolPlan } from '../pools/plan.ts';

export function findPool({ pools, refused }: Plan, name: string | undefined): PoolPlan {
  const mistakes = name === undefined ? [...refused.values()].join('\n') : refused.get(name);
  if (mistakes) throw new Error(mistakes);
  const found = pools.find(({ pool }) => pool.name === name);
  if (found) return found;
  const names = pools.map(({ pool }) => pool.name);
  const problem = name === undefined ? 'Name a pool.' : `There is no pool ${name}.`;
  const meant = name && nearMiss(name, names);
  const hint = meant ? `Did you mean ${meant}?` : `The config has ${names.join(', ') || 'none'}.`;
  throw new Error(`${problem} ${hint}`);
}
