import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { HOUR } from '../../src/time/clock.ts';
import { runCli, writeConfig } from '../support/cli.ts';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { aNode } from '../support/fake-kubernetes.ts';
import { hasPrograms } from '../support/programs.ts';
import { createAccount, startSyncedProvider } from '../support/synced-provider.ts';

const CONFIG_MAP = '/api/v1/namespaces/kube-system/configmaps/hcloud-pools-prod-status';
const SECRET = 'abcdef.0123456789abcdef';

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS))('conditions on a real API server', () => {
  let controlPlane;
  let account;
  beforeAll(async () => {
    controlPlane = await startControlPlane();
    account = await createAccount(controlPlane, 'provider');
    await account.grant();
  });
  afterAll(() => controlPlane?.stop());

  /** A leader's provider that has the documented permissions, and no others. */
  async function start(simulator = new Simulator({ createTime: 0, actionTime: 0 })) {
    const provider = await startSyncedProvider({ simulator, kubeconfig: account.kubeconfig });
    const hetzner = await serveSimulator(simulator);
    const config = writeConfig(readFileSync(provider.config, 'utf8'));
    onTestFinished(() => Promise.all([provider.stop('SIGKILL'), hetzner.close()]));
    await provider.keepCalling(100);
    const published = async (reason) => {
      const { data } = await controlPlane.request('GET', CONFIG_MAP);
      return parse(data.status).conditions.find((each) => each.reason === reason);
    };
    const env = {
      KUBECONFIG: controlPlane.kubeconfig,
      HCLOUD_ENDPOINT: hetzner.endpoint,
      HCLOUD_TOKEN: 't',
    };
    return {
      provider,
      simulator,
      buy: () => provider.client.NodeGroupIncreaseSize({ id: 'workers', delta: 1 }),
      cli: (args) => runCli([...args, '--config', config], { env }),
      untilPublished: (reason) => provider.waitFor(reason, () => published(reason)),
      untilOver: (reason) =>
        provider.waitFor(`the end of ${reason}`, async () => !(await published(reason))),
      untilEvent: (reason, count = 1) =>
        provider.waitFor(`${count} of the Event ${reason}`, async () => {
          const path = `/api/v1/events?fieldSelector=reason=${reason}`;
          const { items } = await controlPlane.request('GET', path);
          return items.length === 1 && items[0].count === count && items[0];
        }),
    };
  }

  it('a quota names its pool, the remedy and the next try', async () => {
    const { simulator, buy, cli, untilEvent, untilPublished } = await start();
    simulator.servers.quota = 0;
    await buy().catch(() => {});
    expect(await untilEvent('QuotaExceeded')).toMatchObject({
      type: 'Warning',
      involvedObject: { kind: 'ConfigMap', name: 'hcloud-pools-prod-status' },
      message: expect.stringMatching(/^Pool workers cannot grow: .*Ask Hetzner.*next try at/),
    });
    expect(await untilPublished('QuotaExceeded')).toMatchObject({ pool: 'workers' });
    expect((await cli(['status'])).stdout).toMatch(
      /problem: pool workers: .*Ask Hetzner.*\(for 0m, next try in 5m\)\n[^]*last reported 0m ago/,
    );
    const spec = { containers: [{ name: 'main', image: 'none' }] };
    await controlPlane.request('POST', '/api/v1/namespaces/default/pods', {
      metadata: { name: 'web' },
      spec,
    });
    expect((await cli(['explain', 'web'])).stdout).toMatch(/Ask Hetzner/);
  });

  it("a refused edit shows no secret, and a repeat raises its Event's count", async () => {
    const userData = `#cloud-config\nruncmd: ["kubeadm join --token ${SECRET}\n`;
    const { provider, cli, untilEvent, untilOver, untilPublished } = await start();
    for (const count of [1, 2, 3]) {
      provider.configure({ workers: { userData } });
      const event = await untilEvent('ConfigRefused', count);
      const condition = await untilPublished('ConfigRefused');
      const { stdout } = await cli(['status']);
      for (const text of [event.message, condition.message, stdout]) {
        expect(text).toMatch(/Keeping the last good config.*\n.*workers/);
        expect(text).not.toContain(SECRET);
      }
      provider.configure({ workers: {} });
      await untilOver('ConfigRefused');
    }
  });

  it('a dead Node has the Event, and each new leader counts on from the last', async () => {
    const { provider, simulator, buy, cli, untilEvent, untilPublished } = await start();
    await buy();
    const server = await provider.waitFor('the server', () => simulator.servers.all()[0]);
    const lastTransitionTime = new Date(Date.now() - HOUR).toISOString();
    const status = { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime }] };
    await controlPlane.request('POST', '/api/v1/nodes', aNode(server, { status }));
    const { name } = server;
    expect(await untilEvent('NodeNotReady')).toMatchObject({
      metadata: { namespace: 'default' },
      involvedObject: { kind: 'Node', name, uid: name },
    });
    expect(await untilPublished('NodeNotReady')).toMatchObject({ pool: 'workers', server: name });
    const { stdout } = await cli(['status']);
    expect(stdout).toMatch(`problem: pool workers: the Node of server ${name}`);
    expect(stdout).toMatch(new RegExp(`^${name} .* NodeNotReady$`, 'm'));
    for (const count of [2, 3]) {
      await start(simulator);
      await untilEvent('NodeNotReady', count);
    }
  });
});
