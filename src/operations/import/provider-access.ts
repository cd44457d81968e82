// How the in-tree provider reaches Hetzner, as the chart's values.
import { VARIABLES, type Deployment, type Note, type Source } from './source.ts';

const TOKEN = 'HCLOUD_TOKEN';
const ROUTE_TO_HETZNER = /^(HCLOUD_ENDPOINT|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

/** Names the Secret, and never reads the token. */
export function tokenValue(
  deployment: Deployment | undefined,
  note: Note,
): { secret: string; key: string } | undefined {
  const { env = [], envFrom = [] } = deployment?.container ?? {};
  const own = env.findLast(({ name }) => name === TOKEN);
  const reference = own?.valueFrom?.secretKeyRef;
  if (reference) return { secret: reference.name, key: reference.key };

  const places = (own ? [] : envFrom).flatMap(({ secretRef, prefix }) => {
    if (!secretRef || !TOKEN.startsWith(prefix ?? '')) return [];
    const key = TOKEN.slice(prefix?.length);
    const hasKey = deployment?.findStore('Secret', secretRef.name)?.has(key);
    return { token: { secret: secretRef.name, key }, hasKey };
  });
  const known = places.findLast(({ hasKey }) => hasKey);
  if (known) return known.token;
  const guess = places.findLast(({ hasKey }) => hasKey === undefined)?.token;
  note(
    guess
      ? `The token was taken to be key ${guess.key} of Secret ${guess.secret}, which is not in the input.`
      : `${TOKEN} is never written. The chart reads key token of Secret hcloud, or what \`token\` names.`,
  );
  return guess;
}

/** The provider's variables. Each of the others that the import does not read gets a note. */
export function providerEnv(source: Source, note: Note): object[] {
  const { deployment } = source;
  // Without a Deployment they are the shell's, whose way to Hetzner need not be the cluster's.
  const names = source.variableNames.filter(
    (name) => ![TOKEN, ...VARIABLES].includes(name) && (deployment ?? name.startsWith('HCLOUD_')),
  );
  const carried = names.filter((name) => deployment && ROUTE_TO_HETZNER.test(name));
  const others = names.filter((name) => !carried.includes(name));
  if (others.length > 0) note(`Left out of the environment: ${others.join(', ')}.`);
  return carried.flatMap((name) => {
    const { valueFrom } = deployment?.container.env.findLast((each) => each.name === name) ?? {};
    if (valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef) return { name, valueFrom };
    const value = source.variable(name);
    if (!value.includes('@')) return { name, value };
    note(`Left out ${name}, which holds a password. Add it to provider.extraEnv, from a Secret.`);
    return [];
  });
}
