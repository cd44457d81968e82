import { connectKubernetes, hasKubernetesAccess } from '../../kubernetes/kubernetes.ts';
import { loadPlan } from '../../operations/load-plan.ts';
import { computeChanges } from '../../operations/plan/compute-changes.ts';
import { readLiveState } from '../../operations/plan/read-live-state.ts';
import { systemClock as clock } from '../../time/clock.ts';
import { clientFromEnvironment } from '../hetzner-access.ts';
import { formatPlan } from '../output/plan.ts';

interface Options {
  readonly config: string;
  readonly userData: boolean;
  readonly json?: boolean;
  readonly detailedExitcode?: boolean;
}

const CHANGES_EXIT_CODE = 2;

export async function run({ config, userData, json, detailedExitcode }: Options): Promise<void> {
  const plan = loadPlan(config, { userData });
  const client = clientFromEnvironment();
  const kubernetes = hasKubernetesAccess() ? connectKubernetes() : undefined;
  const changes = computeChanges(await readLiveState(plan, { client, kubernetes, clock }));
  console.log(json ? JSON.stringify(changes, undefined, 2) : formatPlan(changes));
  const problems = changes.pools.flatMap(({ name, problems }) =>
    problems.map((problem) => `error: pool ${name}: ${problem}`),
  );
  if (problems.length > 0) throw new Error(problems.join('\n'));
  if (detailedExitcode && changes.hasChanges) process.exitCode = CHANGES_EXIT_CODE;
}
