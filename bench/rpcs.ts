// Every RPC, timed at the client, at the usual size and at ten times that, through everything that
// keeps the provider busy: Node sync, scrapes, edits and changes of leader.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { SECOND } from '../src/time/clock.ts';
import { configText } from '../test/support/cluster.ts';
import { CONTROL_PLANE_PROGRAMS } from '../test/support/control-plane.ts';
import { hasPrograms, waitFor } from '../test/support/programs.ts';
import { startProvider } from '../test/support/provider.ts';
import { nodeOf, readLoop } from './caller.ts';
import { figure, median, millisecondsOf, type Figure } from './figure.ts';
import { residentMegabytes } from './footprint.ts';
import { HETZNER, numberedPools } from './providers.ts';
import { slowest, timed } from './timed-client.ts';

const ROUNDS = 10;
const CHANGES_OF_LEADER = 3;
/** The autoscaler's own time-out. */
const LONGEST_CALL = 5000;
const ORDINARY = 'loops that buy and delete';
/** A kubelet may not set this label, so Node sync has to patch every Node. */
const SYNCED = { nodeLabels: ['node-role.kubernetes.io/worker'], keepPaidHour: true };
const POOL = {
  max: 100,
  serverType: ['cx23', 'cpx22'],
  taints: ['dedicated=batch:NoSchedule'],
  kubelet: { kubeReserved: { memory: '300Mi' } },
};
const AN_HOUR = { startTimestamp: { seconds: 0 }, endTimestamp: { seconds: 3600 } };
const A_POD = { spec: { containers: [{ resources: { requests: { cpu: { string: '1' } } } }] } };

async function callTheRest(client, server) {
  const node = nodeOf(server);
  const { id } = (await client.NodeGroupForNode({ node })).nodeGroup;
  await client.GetAvailableGPUTypes();
  await client.PricingNodePrice({ node, ...AN_HOUR });
  await client.PricingPodPrice({ pod: A_POD, ...AN_HOUR });
  await client.NodeGroupIncreaseSize({ id, delta: 10 });
  await client.NodeGroupDecreaseTargetSize({ id, delta: -1 });
  await client.NodeGroupDeleteNodes({ id, nodes: [node] });
  await client.Refresh();
}

/** What a new leader calls before its first loop, none of which it repeats after an error. */
async function takeOver(client, servers) {
  let refused = 0;
  const note = (error) => (error.code === status.UNAVAILABLE ? refused++ : Promise.reject(error));
  const start = performance.now();
  let served;
  await client.NodeGroups().catch(note);
  for (const server of servers) {
    await client.NodeGroupForNode({ node: nodeOf(server) }).then(() => {
      served ??= performance.now() - start;
    }, note);
  }
  await client.Refresh();
  await client.GPULabel();
  await readLoop(client, servers);
  return { refused, served };
}

async function exercise({ provider, servers, edit, setLatency }) {
  const phases: Record<string, Record<string, number[]>> = {};
  let memory = 0;
  const during = async (phase: string, work) => {
    const { client, times } = timed(provider.client);
    phases[phase] = times;
    const result = await work(client);
    memory = Math.max(memory, residentMegabytes(provider.pid));
    return result;
  };

  const loops = [];
  await during(ORDINARY, async (client) => {
    for (let round = 0; round < ROUNDS; round++) {
      loops.push(await millisecondsOf(() => readLoop(client, servers)));
      await callTheRest(client, servers.pop());
      await delay(SECOND);
    }
  });
  const reload = await during('an edit that outdates every server', async (client) => {
    const isServed = async () => {
      await client.Refresh();
      return (await client.NodeGroups()).nodeGroups.some(({ id }) => id.endsWith('/outdated'));
    };
    edit({ taints: ['edited:NoSchedule'] });
    const took = await millisecondsOf(() => waitFor('the reload', isServed, { interval: 5 }));
    for (let round = 0; round < 3; round++) await readLoop(client, servers);
    return took;
  });
  const changeLeader = (latency: number) => async (client) => {
    setLatency(latency);
    const changes = [];
    while (changes.length < CHANGES_OF_LEADER) {
      await client.Cleanup();
      // Longer than a listing counts as current.
      await delay(3 * SECOND);
      changes.push(await takeOver(client, servers));
    }
    const refused = changes.reduce((sum, change) => sum + change.refused, 0);
    return { refused, served: median(changes.map(({ served }) => served)) };
  };
  const quick = await during('a change of leader', changeLeader(0));
  const slow = await during('the same, with 200 ms a reply', changeLeader(HETZNER.latency));
  return { phases, memory, loop: median(loops), reload, quick, slow };
}

async function measure(poolCount: number, serverCount: number) {
  const dir = mkdtempSync(join(tmpdir(), 'bench-'));
  const config = join(dir, 'pools.yaml');
  const withKubernetes = hasPrograms(...CONTROL_PLANE_PROGRAMS);
  const synced = withKubernetes && SYNCED;
  const edit = (defaults = {}) =>
    writeFileSync(config, configText(numberedPools(poolCount, POOL), { ...synced, ...defaults }));
  edit();
  const surroundings = fork(new URL('surroundings.ts', import.meta.url), [
    JSON.stringify({ config, serverCount, withKubernetes }),
  ]);
  let provider, scraping, scraped;
  try {
    const [{ endpoint, kubeconfig, servers }] = await once(surroundings, 'message');
    const options = { config, endpoint, env: { KUBECONFIG: kubeconfig } };
    const ready = await millisecondsOf(async () => (provider = await startProvider(options)));
    // The autoscaler connects long before its first call.
    await provider.client.connected();
    scraping = setInterval(() => {
      scraped = fetch(`http://${provider.metricsAddress}/metrics`).then((reply) =>
        reply.arrayBuffer(),
      );
    }, SECOND);
    const setLatency = (latency: number) => surroundings.send({ latency });
    return { ...(await exercise({ provider, servers, edit, setLatency })), ready };
  } finally {
    clearInterval(scraping);
    await scraped;
    await provider?.stop();
    surroundings.disconnect();
    await once(surroundings, 'exit');
    rmSync(dir, { recursive: true });
  }
}

const timesOf = ({ phases }, method: string) =>
  Object.values(phases).flatMap((times) => times[method] ?? []);

function ordinaryPercentile({ phases }) {
  const times = Object.values(phases[ORDINARY])
    .flat()
    .sort((a, b) => a - b);
  return times[Math.floor(times.length * 0.99)];
}

export async function rpcs(): Promise<Figure[]> {
  const usual = await measure(20, 500);
  const large = await measure(200, 5000);
  const atBothSizes = (name: string, unit: string, read, limit = 10 * read(usual)) => [
    figure(`500 servers, 20 pools: ${name}`, unit, { ours: read(usual) }),
    figure(`5,000 servers, 200 pools: ${name}`, unit, { ours: read(large) }, limit),
  ];
  const methods = new Set(Object.values(usual.phases).flatMap(Object.keys));
  return [
    ...atBothSizes('ready to serve', 'ms', ({ ready }) => ready),
    ...atBothSizes("one loop's calls", 'ms', ({ loop }) => loop),
    ...atBothSizes('resident memory', 'MB', ({ memory }) => memory),
    ...atBothSizes('from an edit until it is served', 'ms', ({ reload }) => reload),
    ...atBothSizes('until a new leader is served', 'ms', ({ quick }) => quick.served),
    ...atBothSizes('the same, with 200 ms a reply', 'ms', ({ slow }) => slow.served),
    ...atBothSizes('refused', 'calls', ({ quick, slow }) => quick.refused + slow.refused, 0),
    ...atBothSizes("an ordinary loop's calls, 99th percentile", 'ms', ordinaryPercentile, 10),
    ...Object.keys(usual.phases).flatMap((phase) => {
      const read = ({ phases }) => slowest(Object.values(phases[phase]).flat());
      return atBothSizes(`slowest call in ${phase}`, 'ms', read, LONGEST_CALL);
    }),
    ...[...methods].flatMap((method) => [
      ...atBothSizes(`${method}, median`, 'ms', (run) => median(timesOf(run, method)), Infinity),
      ...atBothSizes(
        `${method}, slowest`,
        'ms',
        (run) => slowest(timesOf(run, method)),
        LONGEST_CALL,
      ),
    ]),
  ];
}
