// Each command as a whole process, against a Hetzner that answers at once.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { SECOND } from '../src/time/clock.ts';
import { MAIN, isolatedEnv } from '../test/support/provider.ts';
import { seedServers } from '../test/support/seeded-fleet.ts';
import { withProject } from './caller.ts';
import { figure, median, millisecondsOf, type Figure } from './figure.ts';
import { numberedPools } from './providers.ts';

const RUNS = 5;
const OFFLINE = ['check', 'render pool-1', 'render pool-1 --user-data', 'render --priorities'];
const ONLINE = ['check --live', 'status', 'status --json', 'purge'];
const POOL = {
  max: 100,
  serverType: ['cx23', 'cpx22'],
  location: ['fsn1', 'nbg1'],
  taints: ['dedicated=batch:NoSchedule'],
  kubelet: { kubeReserved: { memory: '300Mi' } },
};

const measure = (poolCount: number, serverCount: number): Promise<Figure[]> =>
  withProject(numberedPools(poolCount, POOL), { rateLimit: 1e6 }, async (project) => {
    const { simulator, endpoint, config, dir } = project;
    seedServers(simulator, config, serverCount);
    const addInTreeServer = () =>
      simulator.servers.add({ labels: { 'hcloud/node-group': 'pool-1' } }).id;
    const env = isolatedEnv({
      HCLOUD_ENDPOINT: endpoint,
      HCLOUD_TOKEN: 'simulated',
      HCLOUD_CLOUD_INIT: btoa('#cloud-config\nruncmd: [kubeadm join]\n'),
    });

    const figures = [];
    const time = async (name: string, argsOf: (run: number) => string[], limit?: number) => {
      const runs = [];
      while (runs.length < RUNS) {
        const args = [MAIN, ...argsOf(runs.length)];
        const options = { env, maxBuffer: Infinity };
        runs.push(await millisecondsOf(() => promisify(execFile)(process.execPath, args, options)));
      }
      const size = `${poolCount} pools, ${serverCount} servers`;
      figures.push(figure(`${size}: ${name}`, 's', { ours: median(runs) / SECOND }, limit));
    };
    const withConfig = (command: string) => () => [...command.split(' '), '--config', config];

    for (const command of OFFLINE) await time(command, withConfig(command), 0.5);
    const manifest = join(dir, 'pod.yaml');
    const spec = {
      containers: [{ resources: { requests: { cpu: '1' } } }],
      tolerations: [{ operator: 'Exists' }],
    };
    writeFileSync(
      manifest,
      JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec }),
    );
    const { HCLOUD_TOKEN } = env;
    delete env.HCLOUD_TOKEN;
    await time('explain --file', withConfig(`explain --file ${manifest}`), 0.5);
    Object.assign(env, { HCLOUD_TOKEN });
    for (const command of ONLINE) await time(command, withConfig(command));
    await time('adopt', withConfig(`adopt --server ${addInTreeServer()}`));
    await time('adopt --yes, a tenth as many', () => {
      const ids = Array.from({ length: serverCount / 10 }, addInTreeServer);
      return withConfig(`adopt --yes --server ${ids.join(' ')}`)();
    });
    await time('purge --yes', () => {
      for (const { id } of simulator.servers.all()) simulator.servers.remove(id);
      seedServers(simulator, config, serverCount);
      return withConfig('purge --yes')();
    });
    await time('import', (run) => [
      'import',
      ...Object.keys(numberedPools(poolCount)).map((name) => `--nodes=0:9:CX23:FSN1:${name}`),
      ...['--cluster', 'test', '--bootstrap', 'kubeadm', '--out', join(dir, `import-${run}`)],
    ]);
    return figures;
  });

export const commands = async (): Promise<Figure[]> => [
  ...(await measure(3, 10)),
  ...(await measure(200, 5000)),
];
