import { LOWER_PRICE_NOTE, mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import { connectKubernetes, hasKubernetesAccess } from '../../kubernetes/kubernetes.ts';
import { Adoption, type Candidate } from '../../operations/adopt/adoption.ts';
import { loadPlan } from '../../operations/load-plan.ts';
import { systemClock } from '../../time/clock.ts';
import { clientFromEnvironment } from '../hetzner-access.ts';
import { formatTable } from '../output/table.ts';

interface Options {
  readonly config: string;
  readonly from?: readonly string[];
  readonly server?: readonly string[];
  readonly yes?: boolean;
}

const HEADINGS = ['ID', 'NAME', 'POOL', 'TYPE', 'LOCATION', 'ADOPT'];

export async function run({ config, from = [], server = [], yes }: Options): Promise<void> {
  const [named, renames] = [server.map(parseId), parseRenames(from)];
  const { cluster, pools } = loadPlan(config, { userData: false }).config;
  const client = clientFromEnvironment();
  const kubernetes = hasKubernetesAccess() ? await connectKubernetes() : undefined;
  const adoption = new Adoption(client, systemClock, {
    owner: { cluster, uid: await kubernetes?.clusterUid() },
    nodes: await kubernetes?.listNodes(),
    pools: pools.map(({ name }) => name),
    renames,
    named,
  });

  const { candidates, toTake, warnings, refusal } = await adoption.plan();
  console.log(
    candidates.length > 0
      ? `${formatTable([HEADINGS, ...candidates.map(rowOf)])}\n`
      : 'No server is left to adopt.',
  );
  for (const warning of warnings) console.log(`warning: ${warning}`);
  const olderCount = candidates.filter(
    (each) => each.verdict.kind === 'take' && mayHaveLowerPrice(each.server),
  ).length;
  if (olderCount > 0) console.log(`note: ${olderCount} of these ${LOWER_PRICE_NOTE}`);
  if (candidates.length === 0) return;
  if (!yes) {
    const next = refusal ?? `--yes adopts ${toTake.length} of ${candidates.length}.`;
    console.log(`Nothing was changed. ${next}`);
    return;
  }
  if (refusal) throw new Error(`Nothing was changed. ${refusal}`);
  const failures = await adoption.adopt(toTake);
  console.log(`Adopted ${toTake.length - failures.length} of ${candidates.length}.`);
  if (failures.length > 0) throw new Error(failures.join('\n'));
}

function parseId(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new Error(`--server takes numeric ids, as in --server 4711 4712, not "${text}".`);
}

function parseRenames(pairs: readonly string[]): Map<string, string> {
  const renames = new Map<string, string>();
  for (const pair of pairs) {
    const [, from, to] = /^([^=,\s]+)=([^=,\s]+)$/.exec(pair.trim()) ?? [];
    if (!from || !to) {
      throw new Error(`--from takes one OLD=NEW, as in --from ci-fsn1=ci, not "${pair}".`);
    }
    if ((renames.get(from) ?? to) !== to) throw new Error(`--from gives ${from} two pools.`);
    renames.set(from, to);
  }
  return renames;
}

function rowOf({ server, from, verdict }: Candidate): string[] {
  const isTaken = verdict.kind === 'take';
  return [
    String(server.id),
    server.name,
    isTaken && verdict.pool !== from ? `${from} -> ${verdict.pool}` : from,
    server.server_type.name,
    server.location.name,
    `${isTaken ? 'yes' : 'no'}: ${verdict.reason}`,
  ];
}
