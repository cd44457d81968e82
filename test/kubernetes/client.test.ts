import { once } from 'node:events';
import { symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createKubernetes } from '../../src/kubernetes/client.ts';
import { loadKubeconfig } from '../../src/kubernetes/kubeconfig.ts';
import { SECOND } from '../../src/time/clock.ts';
import { runCli, tempDir } from '../support/cli.ts';
import { aNode, aServer } from '../support/fake-kubernetes.ts';
import { waitFor } from '../support/programs.ts';
import { createSteppedClock } from '../support/stepped-clock.ts';

const SERVER = 'https://127.0.0.1:1';

function write(content, name = 'config', dir = tempDir()) {
  writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content));
  return join(dir, name);
}

const kubeconfig = (user, cluster = {}) => ({
  'current-context': 'c',
  contexts: [{ name: 'c', context: { cluster: 'k', user: 'u' } }],
  clusters: [{ name: 'k', cluster: { server: SERVER, ...cluster } }],
  users: [{ name: 'u', user }],
});

/** What a request would be sent with. */
async function readAccess(env) {
  const config = new KubeConfig();
  loadKubeconfig(config, env);
  const options = {};
  await config.applyToHTTPSOptions(options);
  return options;
}

describe('a kubeconfig', () => {
  it('may name files beside it, or hold them in base64', async () => {
    const dir = tempDir();
    write('secret\n', 'token', dir);
    write('CA', 'ca.crt', dir);
    const user = { tokenFile: 'token', 'client-key-data': btoa('KEY') };
    const KUBECONFIG = write(kubeconfig(user, { 'certificate-authority': 'ca.crt' }), 'c', dir);
    expect(await readAccess({ KUBECONFIG })).toMatchObject({
      headers: { Authorization: 'Bearer secret' },
      ca: Buffer.from('CA'),
      key: Buffer.from('KEY'),
    });
  });

  it('may be spread over files, of which the first wins', async () => {
    const files = [{ users: kubeconfig({ token: 'first' }).users }, kubeconfig({ token: 'last' })];
    const { headers } = await readAccess({
      KUBECONFIG: files.map((f) => write(f)).join(delimiter),
    });
    expect(headers.Authorization).toBe('Bearer first');
  });

  it('may list a missing file, and hold unfinished entries that are not in use', async () => {
    const file = kubeconfig({ token: 'secret' });
    file.contexts.unshift({ name: 'unfinished', context: { cluster: '' } });
    const { headers } = await readAccess({ KUBECONFIG: `/nonexistent${delimiter}${write(file)}` });
    expect(headers.Authorization).toBe('Bearer secret');
  });

  it('may name a plugin beside it', async () => {
    const dir = tempDir();
    symlinkSync(process.execPath, join(dir, 'plugin'));
    const exec = { command: './plugin', args: ['-p', `'{"status": {"token": "near"}}'`] };
    const { headers } = await readAccess({ KUBECONFIG: write(kubeconfig({ exec }), 'c', dir) });
    expect(headers.Authorization).toBe('Bearer near');
  });

  it('may get its token from a plugin', async () => {
    const script = 'console.log(JSON.stringify({ status: { token: "minted" } }))';
    const exec = { command: process.execPath, args: ['-e', script] };
    const { headers } = await readAccess({ KUBECONFIG: write(kubeconfig({ exec })) });
    expect(headers.Authorization).toBe('Bearer minted');
  });

  it.each([
    ['', 'it selects no context'],
    [{ ...kubeconfig({}), clusters: [] }, 'it has no cluster "k"'],
    [kubeconfig({}, { 'proxy-url': SERVER }), 'proxy-url is not supported'],
    [kubeconfig({ 'auth-provider': { name: 'oidc' } }), 'auth-provider is not supported'],
    ['users: [{user: {token: "hunter2"', 'cannot use KUBECONFIG='],
    ['users:\n- user:\n    token: |hunter2', 'line 3 of'],
    ['users: [{user: {token: *hunter2}}]', 'alias'],
    [kubeconfig({ token: 'hunter2\nhunter2' }), 'invalid character'],
    [kubeconfig({ exec: { command: 'echo', args: ['hunter2'] } }), 'no JSON'],
    [
      kubeconfig({ exec: { command: 'echo', args: ['{"status":{"token":"hunter2\\n."}}'] } }),
      'invalid character',
    ],
  ])('that cannot be used says why, and quotes no token (%#)', async (content, cause) => {
    const { message } = await createKubernetes({ KUBECONFIG: write(content) })
      .clusterUid()
      .catch((error) => error);
    expect(message).toContain(cause);
    expect(message).not.toContain('hunter2');
  });
});

async function connect(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = { server: `http://127.0.0.1:${server.address().port}` };
  const tokenFile = write('old');
  const clock = createSteppedClock();
  const env = { KUBECONFIG: write(kubeconfig({ tokenFile }, cluster)) };
  const connections = () => new Promise((done) => server.getConnections((_, n) => done(n)));
  return { ...createKubernetes(env, clock), clock, tokenFile, connections };
}

const reply = (response, body) =>
  response.setHeader('content-type', 'application/json').end(JSON.stringify(body));

describe('a request', () => {
  it.each([
    ['before its headers', () => {}],
    ['after its headers', (_, response) => response.write('{')],
  ])('gives up on a reply that falls silent %s, and closes the connection', async (_, handle) => {
    const { listNodes, clock, connections } = await connect(handle);
    const outcome = listNodes().catch((error) => error.message);
    await waitFor('the connection', connections);
    await clock.advance(10 * SECOND);
    expect(await outcome).toContain('GET /api/v1/nodes timed out after 10000 ms');
    await waitFor('the connection to close', async () => (await connections()) === 0);
  });

  it("names the status of a load balancer's error page", async () => {
    const { clusterUid } = await connect((_, response) => response.writeHead(502).end('<html>'));
    await expect(clusterUid()).rejects.toThrow('Kubernetes answered 502: Bad Gateway');
  });

  it('names its method and path when it times out', async () => {
    const { evictPod, clock, connections } = await connect(() => {});
    const result = evictPod({ namespace: 'shop', name: 'web', uid: '1' }).catch((error) => error);
    await waitFor('the connection', connections);
    await clock.advance(10 * SECOND);
    expect((await result).message).toContain(
      'POST /api/v1/namespaces/shop/pods/web/eviction timed out after 10000 ms',
    );
  });

  it('reuses a connection', async () => {
    const clientPorts = new Set();
    const { clusterUid, listNodes } = await connect((request, response) => {
      clientPorts.add(request.socket.remotePort);
      reply(response, { metadata: { uid: '1' }, items: [] });
    });
    for (let index = 0; index < 10; index++) await clusterUid().then(() => listNodes());
    // A request can start just before the previous one has released its connection.
    expect(clientPorts.size).toBeLessThanOrEqual(2);
  });

  it('picks up a rotated token', async () => {
    const { clusterUid, tokenFile } = await connect((request, response) =>
      reply(response, { metadata: { uid: request.headers.authorization } }),
    );
    expect(await clusterUid()).toBe('Bearer old');
    writeFileSync(tokenFile, 'new');
    expect(await clusterUid()).toBe('Bearer new');
  });
});

describe('the informer', () => {
  const node = (id) => aNode(aServer({ id }));
  const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

  /** `api.items` is what a listing shows, and `api.status` what a watch is answered with. */
  async function startInformer(settings = {}) {
    const api = { items: [node(1)], status: 200, lists: 0, watches: [], ...settings };
    const { watchNodes, clock, connections } = await connect((request, response) => {
      const query = new URL(request.url, SERVER).searchParams;
      if (query.has('watch')) {
        api.watches.push({ from: query.get('resourceVersion'), response });
        return api.status === 200 ? response.flushHeaders() : response.writeHead(api.status).end();
      }
      api.lists += 1;
      if (!api.items) return response.writeHead(503).end();
      reply(response, { items: api.items, metadata: { resourceVersion: '5' } });
    });
    const heard = [];
    const stopping = new AbortController();
    onTestFinished(() => stopping.abort());
    const cache = watchNodes(
      {
        onChange: (name) => heard.push(`${cache.get(name) ? '+' : '-'}${name}`),
        onSync: () => heard.push('synced'),
        onError: ({ message }) => heard.push(message),
      },
      stopping.signal,
    );
    const hear = (count) => waitFor(`${count} calls`, () => heard.length >= count);
    const watch = (count) =>
      waitFor(`watch ${count}`, () => clock.advance(SECOND).then(() => api.watches[count - 1]));
    return { api, cache, heard, clock, connections, stopping, hear, watch };
  }

  it('follows additions and deletions, and goes on from a bookmark', async () => {
    const { api, cache, heard, hear, watch } = await startInformer();
    expect(cache.hasSynced).toBe(false);
    await hear(2);
    const { response } = api.watches[0];
    response.write(line('ADDED', node(2)) + line('DELETED', node(1)));
    response.end(line('BOOKMARK', { metadata: { resourceVersion: '9' } }));
    expect((await watch(2)).from).toBe('9');
    expect(heard).toEqual(['+workers-1', 'synced', '+workers-2', '-workers-1']);
    expect([cache.hasSynced, cache.list(), api.lists]).toMatchObject([
      true,
      [{ name: 'workers-2' }],
      1,
    ]);
  });

  it('lists again, with no error, when its version has expired', async () => {
    const { api, heard, hear, watch } = await startInformer();
    await hear(2);
    api.items = [];
    api.watches[0].response.write(line('ERROR', { code: 410 }));
    await watch(2);
    await hear(4);
    expect(heard).toEqual(['+workers-1', 'synced', '-workers-1', 'synced']);
  });

  it('reports an ERROR event, and lists again', async () => {
    const { api, heard, hear, watch } = await startInformer();
    await hear(2);
    api.watches[0].response.write(line('ERROR', { code: 500, message: 'etcd is down' }));
    await watch(2);
    await hear(4);
    expect(heard.slice(2)).toEqual(['Kubernetes answered 500: etcd is down', 'synced']);
    expect(api.lists).toBe(2);
  });

  it('reopens a watch that had no events at once, with no listing', async () => {
    const { api, heard, hear, clock } = await startInformer();
    await hear(2);
    for (let index = 0; index < 8; index++) {
      await clock.advance(30 * SECOND);
      api.watches[index].response.end();
      await waitFor('the next watch', () => api.watches[index + 1], { timeout: 5 * SECOND });
    }
    expect(heard).toEqual(['+workers-1', 'synced']);
    expect(api.lists).toBe(1);
  });

  it('reads an event that is split inside a character', async () => {
    const { api, cache, hear } = await startInformer();
    await hear(2);
    const bytes = Buffer.from(
      line('ADDED', aNode(aServer({ id: 2 }), { annotations: { a: 'é' } })),
    );
    const splitIndex = bytes.indexOf('é') + 1;
    api.watches[0].response.write(bytes.subarray(0, splitIndex));
    await delay(20);
    api.watches[0].response.write(bytes.subarray(splitIndex));
    await hear(3);
    expect(cache.get('workers-2').annotations).toEqual({ a: 'é' });
  });

  it('replaces a silent watch, and closes its connection when it stops', async () => {
    const { api, heard, hear, clock, connections, stopping } = await startInformer();
    await hear(2);
    api.items = [];
    await clock.advance(41 * SECOND);
    await hear(5);
    expect(heard.slice(2)).toEqual([
      expect.stringContaining('timed out after 40000 ms'),
      '-workers-1',
      'synced',
    ]);
    stopping.abort();
    await waitFor('the connections to close', async () => (await connections()) === 0);
  });

  it.each([
    ['listing', { items: undefined }],
    ['watch', { items: [], status: 503 }],
  ])('backs off while each %s fails, and then recovers', async (_, settings) => {
    const { api, cache, heard, hear, clock } = await startInformer(settings);
    for (const [index, pause] of [1, 1, 1, 2].entries()) {
      await hear(index + 1);
      await clock.advance(pause * SECOND);
    }
    await hear(5);
    expect(heard).toEqual(Array(5).fill('Kubernetes answered 503: Service Unavailable'));
    Object.assign(api, { items: [], status: 200 });
    await clock.advance(3 * SECOND);
    await delay(50);
    expect(cache.hasSynced).toBe(false);
    await clock.advance(SECOND);
    await hear(6);
    expect(cache.hasSynced).toBe(true);
  });

  it('waits a second when the server ends a watch at once', async () => {
    const { api, hear, watch } = await startInformer();
    await hear(2);
    api.watches[0].response.end();
    await delay(100);
    expect(api.watches).toHaveLength(1);
    await watch(2);
  });
});

describe('the object cache', () => {
  const PODS = '/api/v1/pods';
  const createPod = (name, fields = {}) => ({
    metadata: { namespace: 'shop', name, uid: name },
    spec: { containers: [] },
    ...fields,
  });
  const createReplicaSet = (name, replicas) => ({ metadata: { name }, spec: { replicas } });

  async function startCache() {
    const itemsByPath = {
      [PODS]: [createPod('a'), createPod('b')],
      '/apis/apps/v1/replicasets': [createReplicaSet('old', 0), createReplicaSet('new', 2)],
    };
    const watchesByPath = {};
    const { watchObjects, clock, connections } = await connect((request, response) => {
      const { pathname, searchParams } = new URL(request.url, SERVER);
      if (searchParams.has('watch')) return (watchesByPath[pathname] = response).flushHeaders();
      // One item to a page.
      const items = itemsByPath[pathname] ?? [];
      const index = Number(searchParams.get('continue'));
      const metadata = index + 1 < items.length ? { continue: String(index + 1) } : {};
      reply(response, { items: items.slice(index, index + 1), metadata });
    });
    const calls = [];
    const controller = new AbortController();
    onTestFinished(() => controller.abort());
    const cache = watchObjects(
      { onSync: () => calls.push('sync'), onError: () => calls.push('error') },
      controller.signal,
    );
    expect(cache.isCurrent).toBe(false);
    await waitFor('the cache', () => cache.isCurrent);
    const sendEvent = (type, object) =>
      watchesByPath[PODS].write(`${JSON.stringify({ type, object })}\n`);
    return { cache, calls, clock, connections, controller, sendEvent };
  }

  it('holds every page, but no ReplicaSet that is scaled to 0', async () => {
    const { cache, calls } = await startCache();
    expect(cache.read()).toMatchObject({
      pods: [{ name: 'a' }, { name: 'b' }],
      workloads: [{ name: 'new' }],
    });
    expect(calls).toEqual(['sync']);
  });

  it('keeps an object until one of its cached fields changes', async () => {
    const { cache, sendEvent } = await startCache();
    const before = cache.read();
    expect(cache.read()).toBe(before);
    sendEvent('MODIFIED', createPod('a', { status: { podIP: '10.0.0.1' } }));
    sendEvent('DELETED', createPod('b'));
    await waitFor('the deletion', () => cache.read().pods.length === 1);
    expect(cache.read().pods[0]).toBe(before.pods[0]);
  });

  it('is not current while one informer fails', async () => {
    const { cache, calls, clock, sendEvent } = await startCache();
    sendEvent('ERROR', { code: 500 });
    await waitFor('the error', () => calls.includes('error'));
    expect(cache.isCurrent).toBe(false);
    await clock.advance(SECOND);
    await waitFor('the cache', () => cache.isCurrent);
    expect(calls).toEqual(['sync', 'error', 'sync']);
  });

  it('is emptied, and closes its connections, when it stops', async () => {
    const { cache, calls, connections, controller } = await startCache();
    controller.abort();
    expect(cache.isCurrent).toBe(false);
    expect(cache.read().pods).toEqual([]);
    await waitFor('the connections to close', async () => (await connections()) === 0);
    expect(calls).toEqual(['sync']);
  });
});

describe('release-holds', () => {
  it.each([
    [{}, 'Set KUBECONFIG'],
    [{ KUBECONFIG: '/nonexistent' }, 'cannot use KUBECONFIG=/nonexistent'],
  ])('fails with the cause when it cannot reach Kubernetes (%#)', async (env, cause) => {
    const { code, stderr } = await runCli(['release-holds'], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  });
});
