import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { createAuthority } from './certificates.ts';
import { storeObjects } from './etcd.ts';
import { freePort, startProgram } from './programs.ts';

export const CONTROL_PLANE_PROGRAMS = ['etcd', 'kube-apiserver'];

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

/**
 * A real etcd and kube-apiserver on loopback, with Node and RBAC authorization and NodeRestriction.
 * Only the controllers that `controllerManager` lists run, such as `['replicaset', 'disruption']`.
 * Without any, a new Node keeps its `not-ready` taint, and a new namespace has no account.
 * `storedObjects` exist from the start, with their status.
 */
export async function startControlPlane({
  scheduler = false,
  controllerManager = [],
  apiServerArgs = [],
  storedObjects = [],
} = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'control-plane-'));
  const write = (name, content) => {
    writeFileSync(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  };
  const programs = [];
  const start = (command, args) => programs[programs.push(startProgram(command, args)) - 1];
  const abortController = new AbortController();
  setMaxListeners(0, abortController.signal);
  const stop = async () => {
    abortController.abort();
    await Promise.all(programs.map((program) => program.stop()));
    rmSync(dir, { recursive: true, force: true });
  };

  const [port, etcdPort, peerPort] = await Promise.all([freePort(), freePort(), freePort()]);
  const url = `https://127.0.0.1:${port}`;
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const caFile = join(dir, 'apiserver.crt');
  const tokens = { admin: randomUUID(), impersonator: randomUUID() };
  const getCredentials = () => ({ token: tokens.admin, ca: readFileSync(caFile) });
  const request = (method, path, body, headers) =>
    send(url + path, { method, body, headers, ...getCredentials() });

  const writeKubeconfig = (user) => {
    const cluster = { server: url, 'certificate-authority-data': readFileSync(caFile, 'base64') };
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    };
    return write(`${randomUUID()}.kubeconfig`, JSON.stringify(kubeconfig));
  };

  const tokenForServiceAccount = async (namespace, name) => {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    return (await request('POST', path, { spec: {} })).status.token;
  };

  try {
    const etcd = start('etcd', [
      `--data-dir=${join(dir, 'etcd')}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
      '--unsafe-no-fsync',
      '--log-level=error',
    ]);
    await storeObjects(etcd, etcdUrl, storedObjects);
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const keyFile = write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    const tokenFile = write(
      'tokens.csv',
      `${tokens.admin},admin,1,system:masters\n${tokens.impersonator},impersonator,2\n`,
    );
    const clientCa = createAuthority('kubelets');
    const clientCaFile = write('client-ca.crt', clientCa.cert);
    const flags = [
      `--etcd-servers=${etcdUrl}`,
      `--cert-dir=${dir}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.96.0.0/24',
      `--client-ca-file=${clientCaFile}`,
      '--enable-bootstrap-token-auth',
      `--token-auth-file=${tokenFile}`,
      '--authorization-mode=Node,RBAC',
      '--enable-admission-plugins=NodeRestriction',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${keyFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      '--enable-priority-and-fairness=false',
      ...apiServerArgs,
    ];
    let apiServer;
    const startApiServer = async () => {
      apiServer = start('kube-apiserver', flags);
      await apiServer.waitFor('the API server', () => request('GET', '/readyz'), { interval: 250 });
    };
    await startApiServer();
    await apiServer.waitFor('the default namespace', () =>
      request('POST', '/api/v1/namespaces/default/serviceaccounts', {
        metadata: { name: 'default' },
      }),
    );
    await allowImpersonation(request);
    const kubeconfig = writeKubeconfig({ token: tokens.admin });
    if (scheduler) {
      start('kube-scheduler', [
        `--kubeconfig=${kubeconfig}`,
        '--leader-elect=false',
        '--secure-port=0',
      ]);
    }
    if (controllerManager.length > 0) {
      start('kube-controller-manager', [
        `--kubeconfig=${kubeconfig}`,
        `--controllers=${controllerManager.join(',')}`,
        `--cluster-signing-cert-file=${clientCaFile}`,
        `--cluster-signing-key-file=${write('client-ca.key', clientCa.key)}`,
        '--leader-elect=false',
        '--secure-port=0',
      ]);
    }

    return {
      url,
      caFile,
      /** The path of an administrator's kubeconfig. */
      kubeconfig,
      /** As administrator. PATCH is a merge patch. Rejects with `status` set, unless 2xx. */
      request,
      /** Aborts when the control plane stops. */
      signal: abortController.signal,
      /** Yields the changes to the collection at `path` after `resourceVersion`, until `signal` aborts. */
      watch: (path, resourceVersion, signal) =>
        watchCollection(url + path, resourceVersion, { signal, ...getCredentials() }),
      /** For a kubelet: `kubeconfigFor('system:node:<name>', ['system:nodes'])`. */
      kubeconfigFor: (user, groups = []) =>
        writeKubeconfig({ token: tokens.impersonator, as: user, 'as-groups': groups }),
      tokenForServiceAccount,
      kubeconfigForServiceAccount: async (namespace, name) =>
        writeKubeconfig({ token: await tokenForServiceAccount(namespace, name) }),
      /** Kills the API server and starts it again on the same data. */
      restartApiServer: () => apiServer.stop().then(startApiServer),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The impersonator may do nothing else, so a client that ignores `as` fails instead of passing. */
async function allowImpersonation(request) {
  const metadata = { name: 'impersonator' };
  await request('POST', `${RBAC}/clusterroles`, {
    metadata,
    rules: [{ apiGroups: [''], resources: ['users', 'groups'], verbs: ['impersonate'] }],
  });
  await request('POST', `${RBAC}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: 'ClusterRole', name: metadata.name },
    subjects: [{ kind: 'User', name: metadata.name }],
  });
}

/** The API server may end a watch at any time, so it resumes from the last event. */
async function* watchCollection(url, resourceVersion, options) {
  while (!options.signal.aborted) {
    const query = `?watch=true&allowWatchBookmarks=true&resourceVersion=${resourceVersion}`;
    const input = await openResponse(url + query, { method: 'GET', ...options });
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line);
      if (!type || type === 'ERROR') throw new Error(`The watch of ${url} failed: ${line}`);
      resourceVersion = object.metadata.resourceVersion;
      if (type !== 'BOOKMARK') yield { type, object };
    }
  }
}

async function openResponse(url, { method, body, headers, token, ca, signal }) {
  const payload = body === undefined ? '' : JSON.stringify(body);
  const outgoing = https.request(url, {
    method,
    ca,
    signal,
    headers: {
      authorization: `Bearer ${token}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'content-length': Buffer.byteLength(payload),
      ...headers,
    },
  });
  const [response] = await once(outgoing.end(payload), 'response');
  return response;
}

async function send(url, options) {
  const response = await openResponse(url, options);
  const reply = await text(response);
  const status = response.statusCode;
  if (status >= 300) {
    const message = `${options.method} ${url} answered ${status}: ${reply}`;
    throw Object.assign(new Error(message), { status });
  }
  return response.headers['content-type']?.includes('json') ? JSON.parse(reply) : reply;
}
