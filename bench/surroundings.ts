// Hetzner, and Kubernetes if asked for, in a process of their own: their work
// would otherwise hold up the client that times the calls.
import pLimit from 'p-limit';
import { serveSimulator } from '../src/simulator/http.ts';
import { Simulator } from '../src/simulator/simulator.ts';
import { SECOND } from '../src/time/clock.ts';
import { startControlPlane } from '../test/support/control-plane.ts';
import { registrationIn } from '../test/support/read-user-data.ts';
import { seedServers } from '../test/support/seeded-fleet.ts';
import { reportedNode } from './reported-node.ts';

const { config, serverCount, withKubernetes } = JSON.parse(process.argv[2]);
const simulator = new Simulator({ createTime: SECOND });
const { endpoint } = await serveSimulator(simulator);
const servers = seedServers(simulator, config, serverCount);

const controlPlane = withKubernetes ? await startControlPlane() : undefined;
await pLimit(8).map(servers, async (server) => {
  const node = reportedNode(server, registrationIn(server.userData));
  await controlPlane?.request('POST', '/api/v1/nodes', node);
});

process.on('message', ({ latency }) => (simulator.latency = latency));
process.on('disconnect', async () => {
  await controlPlane?.stop();
  process.exit();
});
process.send({
  endpoint,
  kubeconfig: controlPlane?.kubeconfig,
  servers: servers.map(({ id, name, labels, type, location }) => ({
    id,
    name,
    labels,
    type: { name: type.name },
    location: { name: location.name },
  })),
});
