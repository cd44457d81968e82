// Leadership through real sockets. test/autoscaler/leadership.test.ts has its rules.
import { connect as connectTcp, createServer } from 'node:net';
import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { connect } from '../support/grpc-client.ts';
import { waitFor } from '../support/programs.ts';
import { startServing } from '../support/serving.ts';

async function start() {
  const serving = await startServing({ web: { max: 30 } });
  const isLeading = async () => {
    const metrics = await fetch(`http://${serving.provider.metricsAddress}/metrics`);
    return (await metrics.text()).includes('\nhcloud_pools_active 1');
  };
  const client = (address = serving.provider.address) => {
    const own = connect(address);
    onTestFinished(own.close);
    return own;
  };
  return { ...serving, isLeading, client };
}

it("a person's GPULabel takes nothing from an autoscaler's order", async () => {
  const { increase, simulator, client, names } = await start();
  simulator.latency = 100;
  await increase('web', 30);
  const person = client();
  await person.GPULabel();
  await person.NodeGroups();
  person.close();
  await waitFor('thirty servers', () => names().length === 30);
  expect(simulator.count('POST /servers')).toBe(30);
});

it('leadership begins with Refresh, and ends with that connection', async () => {
  const { client, isLeading } = await start();
  const autoscaler = client();
  await autoscaler.NodeGroups();
  expect(await isLeading()).toBe(false);
  await autoscaler.Refresh();
  expect(await isLeading()).toBe(true);
  autoscaler.close();
  await waitFor('the end of leadership', async () => !(await isLeading()), { timeout: 5000 });
});

it('a connection that stays open and answers no ping does not lead', async () => {
  const { client, isLeading, provider } = await start();
  const [host, port] = provider.address.split(':');
  const sockets = [];
  const relay = createServer((socket) => {
    const upstream = connectTcp(Number(port), host);
    for (const each of [socket, upstream]) sockets.push(each.on('error', () => {}));
    socket.pipe(upstream).pipe(socket);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    relay.close();
  });

  await client(`127.0.0.1:${relay.address().port}`).Refresh();
  expect(await isLeading()).toBe(true);
  for (const socket of sockets) socket.unpipe().pause();
  await waitFor('the end of leadership', async () => !(await isLeading()), { timeout: 25_000 });
});
