// Serves examples/pools.yaml on the simulator, and scales it up as the autoscaler would.
// On a terminal, or with --stay, it goes on serving until Ctrl-C.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { credentials, makeClientConstructor } from '@grpc/grpc-js';
import { formatTable } from '../dist/cli/output/table.js';
import { SERVICE_NAME, cloudProvider } from '../dist/grpc/schema.js';
import { formatTaint } from '../dist/pools/taints.js';
import { serveSimulator } from '../dist/simulator/http.js';
import { Simulator } from '../dist/simulator/simulator.js';

const SERVE = ['dist/cli/main.js', 'serve', '--config', 'examples/pools.yaml'];
const stays = process.stdout.isTTY || process.argv.includes('--stay');

// Hetzner never gives user-data back, so the simulator runs here, where we can look inside it.
const simulator = new Simulator({ createTime: 1000 });
const hetzner = await serveSimulator(simulator);
// None of the caller's variables, so that it can reach no real project or cluster.
const provider = spawn(process.execPath, [...SERVE, '--listen', '127.0.0.1:0'], {
  cwd: fileURLToPath(new URL('..', import.meta.url)),
  env: { HCLOUD_ENDPOINT: hetzner.endpoint, HCLOUD_TOKEN: 'simulated' },
  stdio: ['ignore', 'inherit', 'pipe'],
});
const ended = once(provider, 'close');
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => provider.kill());

try {
  const address = await addressWhenReady();
  await scaleUp(address);
  printRecipes(address);
  if (stays) await ended;
} finally {
  provider.kill();
  await ended;
  await hetzner.close();
}

async function addressWhenReady() {
  const lines = [];
  for await (const line of createInterface({ input: provider.stderr })) {
    lines.push(line);
    if (!line.includes('"msg":"ready"')) continue;
    provider.stderr.resume();
    return JSON.parse(lines.find((each) => each.includes('"msg":"listening"'))).address;
  }
  throw new Error(`The provider did not start:\n${lines.join('\n')}`);
}

async function scaleUp(address) {
  const Client = makeClientConstructor(cloudProvider, SERVICE_NAME);
  const client = new Client(address, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  const call = (method, request = {}) => promisify(client[method]).call(client, request);

  const { nodeGroups } = await call('NodeGroups');
  console.log(`Serving examples/pools.yaml on a simulated Hetzner: no token, no bill.`);
  console.log(`Node groups: ${nodeGroups.map(({ id }) => id).join(', ')}`);
  for (const id of ['l1', 'l3']) {
    await call('NodeGroupIncreaseSize', { id, delta: 1 });
    const server = await runningServerOf(id);
    const { nodeInfo } = await call('NodeGroupTemplateNodeInfo', { id });
    console.log(
      `\nNodeGroupIncreaseSize(${id}, +1) bought ${server.name}, a ${server.type.name}.\n`,
    );
    console.log(sideBySide(server, nodeInfo));
  }
  client.close();
}

async function runningServerOf(pool) {
  const isIt = ({ labels, status }) => labels['hcloud/node-group'] === pool && status === 'running';
  for (let tries = 0; tries < 300; tries++, await delay(100)) {
    const server = simulator.servers.all().find(isIt);
    if (server) return server;
  }
  throw new Error(`Pool ${pool} got no server.`);
}

/** The kubelet's column is read from the k3s settings in the user-data that the server got. */
function sideBySide(server, template) {
  const k3s = (key) => JSON.parse(server.userData.match(`\n${key}\\+: (.*)`)?.[1] ?? '[]');
  const pairs = (labels) => Object.entries(labels).map((pair) => pair.join('='));
  const taints = (list) => list.map((taint) => `taint ${taint}`);
  const columns = [
    pairs(server.labels),
    [...pairs(template.metadata.labels), ...taints(template.spec.taints.map(formatTaint))],
    [...k3s('node-label'), ...taints(k3s('node-taint'))],
  ];
  const isDeclared = (row) => !/^hcloud-pools\/|kubernetes\.io\/|hetzner\.cloud\//.test(row);
  const rows = [...new Set(columns.flat())].filter(isDeclared).sort();
  return formatTable([
    ['', 'SERVER', 'TEMPLATE', 'KUBELET'],
    ...rows.map((row) => [row, ...columns.map((column) => (column.includes(row) ? 'yes' : '-'))]),
  ]);
}

function printRecipes(address) {
  console.log("\nLeft out: the provider's own records on the server, and the platform's labels.");
  console.log(
    stays
      ? '\nTry these in another terminal:\n'
      : `\nTo try it yourself, run node ${SERVE.join(' ')} --simulate, and then:\n`,
  );
  for (const [method, request] of [
    ['NodeGroups', {}],
    ['NodeGroupTemplateNodeInfo', { id: 'l3' }],
    ['NodeGroupIncreaseSize', { id: 'l1', delta: 2 }],
    ['NodeGroupNodes', { id: 'l1' }],
  ]) {
    const target = `${stays ? address : '127.0.0.1:8086'} ${SERVICE_NAME}/${method}`;
    console.log(`  grpcurl -plaintext -d '${JSON.stringify(request)}' ${target}`);
  }
  if (stays) console.log('\nStill serving. Ctrl-C ends it.');
}
