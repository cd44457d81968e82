// The chart's values beside the pools file, from the rest of the in-tree autoscaler's settings.
import { extraArgsOf } from './flags.ts';
import { podValues } from './pod-values.ts';
import { providerEnv, tokenValue } from './provider-access.ts';
import type { Deployment, Note, Source } from './source.ts';

const USER_DATA_SECRET = 'hcloud-pools-user-data';

export function chartValues(
  source: Source,
  { hasMinimum, hasPriorities }: { hasMinimum: boolean; hasPriorities: boolean },
  note: Note,
): Record<string, unknown> {
  const { deployment } = source;
  const extraArgs = extraArgsOf(source, hasPriorities, note);
  if (hasMinimum && !extraArgs['enforce-node-group-min-size']) {
    note('The chart adds --enforce-node-group-min-size, so a pool below its min now grows to it.');
  }
  const extraEnv = providerEnv(source, note);
  const token = tokenValue(deployment, note);
  const { autoscaler, pod } = deployment ? podValues(deployment, note) : {};
  if (deployment) noteNextStep(deployment, note);
  // A proxy may be a Service, which the chart's default, the node's resolver, cannot find.
  const needsClusterDns =
    extraEnv.length > 0 &&
    deployment &&
    deployment.workload.spec.template.spec.dnsPolicy !== 'Default';
  return withoutEmpty({
    userDataSecret: USER_DATA_SECRET,
    token,
    provider: withoutEmpty({ extraEnv }),
    autoscaler: withoutEmpty({ ...autoscaler, extraArgs }),
    ...pod,
    dnsPolicy: needsClusterDns ? 'ClusterFirst' : undefined,
  });
}

/** An empty value would only hide the chart's default. */
function withoutEmpty(values: Record<string, unknown>): Record<string, unknown> {
  const isSet = (value: unknown): boolean =>
    typeof value === 'object' ? Object.keys(value ?? {}).length > 0 : Boolean(value);
  return Object.fromEntries(Object.entries(values).filter(([, value]) => isSet(value)));
}

function noteNextStep({ workload }: Deployment, note: Note): void {
  const { name, namespace } = workload.metadata;
  const where = namespace ? ` in ${namespace}` : '';
  note(
    `The autoscaler to stop is ${workload.kind.toLowerCase()}/${name}${where}. Install the chart beside it.`,
  );
}
