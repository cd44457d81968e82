// One call of the expander over TLS, timed at a client that also has to encode it.
import { join } from 'node:path';
import { connectExpander, podBytes } from '../test/support/expander.ts';
import { withProject } from './caller.ts';
import { figure, median, millisecondsOf, type Figure } from './figure.ts';
import { EVERY_TYPE, numberedPools } from './providers.ts';

const POOLS = numberedPools(10);
const CALLS = 7;

export const bestOptions = () => measureBestOptions(POOLS, 1000);

export const measureCatalogOptions = () => measureBestOptions({ web: EVERY_TYPE }, 2000);

/** One option for each group that the provider lists, with all of 1,000 pods. */
const measureBestOptions = (pools, targetMs: number): Promise<Figure[]> =>
  withProject(pools, {}, async ({ dir, serve }) => {
    const cert = join(dir, 'expander.crt');
    const provider = await serve(['--expander-listen=127.0.0.1:0', `--expander-cert=${cert}`]);
    const client = connectExpander(provider.expanderAddress, cert);
    const pods = Array.from({ length: 1000 }, (_, index) =>
      podBytes(`uid-${index}`, { cpu: `${100 + index}m`, memory: '512Mi' }),
    );
    const { nodeGroups } = await provider.client.NodeGroups();
    const options = nodeGroups.map(({ id }, index) => ({
      nodeGroupId: id,
      nodeCount: 300 + index,
      podBytes: pods,
    }));
    const times = [];
    while (times.length < CALLS)
      times.push(await millisecondsOf(() => client.bestOptions(options)));
    client.close();
    return [
      figure(`BestOptions, ${options.length} × 1,000 pods: size`, 'MB', {
        ours: (options.length * pods.length * pods[0].length) / 1e6,
      }),
      figure('BestOptions: median time', 'ms', { ours: median(times) }, targetMs),
      figure('BestOptions: longest time', 'ms', { ours: Math.max(...times) }, targetMs),
    ];
  });
