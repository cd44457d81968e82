import { loadPlan } from '../../operations/load-plan.ts';
import { PurgeScope } from '../../operations/purge/scope.ts';
import { Teardown } from '../../operations/purge/teardown.ts';
import { systemClock } from '../../time/clock.ts';
import { tryClusterUid } from '../cluster-uid.ts';
import { clientFromEnvironment } from '../hetzner-access.ts';
import { formatTable } from '../output/table.ts';

interface Options {
  readonly config: string;
  readonly clusterUid?: string;
  readonly yes?: boolean;
}

export async function run(pool: string | undefined, options: Options): Promise<void> {
  const { cluster, pools } = loadPlan(options.config, { userData: false }).config;
  const client = clientFromEnvironment();
  const actualUid = await tryClusterUid();
  const scope = new PurgeScope({ cluster, pool, givenUid: options.clusterUid, actualUid });
  const teardown = new Teardown(client, systemClock, scope);

  const { items, refusal } = await teardown.plan(pools);
  if (items.length === 0) {
    const subject = pool === undefined ? `Cluster ${cluster}` : `Pool ${pool}`;
    console.log(`${subject} has nothing at Hetzner.`);
    return;
  }
  const rows = items.map((item) => [
    item.kind,
    String(item.id),
    item.name,
    item.pool,
    item.verdict,
  ]);
  console.log(`${formatTable([['KIND', 'ID', 'NAME', 'POOL', 'DELETE'], ...rows])}\n`);

  const share = `${items.filter(({ verdict }) => verdict === 'yes').length} of ${items.length}`;
  if (!options.yes) {
    console.log(`Nothing was deleted. ${refusal ?? `--yes deletes ${share}, draining no Node.`}`);
    return;
  }
  if (refusal) throw new Error(`Nothing was deleted. ${refusal}`);
  console.log('Deleting. A server that is still being created is deleted once that has finished.');
  const failures = await teardown.delete(items);
  if (failures.length > 0) throw new Error(failures.join('\n'));
  console.log(`Deleted ${share}.`);
}
