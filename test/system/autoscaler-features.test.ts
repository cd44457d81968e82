import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { expect } from 'vitest';
import { it } from '../support/autoscaler-test.ts';

const RESTART_RULE = {
  action: 'RestartAllContainers',
  exitCodes: { operator: 'In', values: [42] },
};

/**
 * API servers before 1.36 accept neither field, so this proxy adds `restartPolicyRules` to every
 * container and `declaredFeatures` to every Node in its replies. Resolves to a kubeconfig's path.
 */
async function startRewritingProxy({ controlPlane, config }, declaredFeatures, onTestFinished) {
  const kubeconfig = JSON.parse(readFileSync(controlPlane.kubeconfig, 'utf8'));
  const addFields = (_key, value) => {
    if (value?.image === 'none') return { ...value, restartPolicyRules: [RESTART_RULE] };
    return value?.nodeInfo ? { ...value, declaredFeatures } : value;
  };
  const proxy = http.createServer((request, response) => {
    const headers = {
      authorization: `Bearer ${kubeconfig.users[0].user.token}`,
      'content-type': request.headers['content-type'] ?? 'application/json',
    };
    const options = { method: request.method, headers, ca: readFileSync(controlPlane.caFile) };
    const upstream = https.request(controlPlane.url + request.url, options, (reply) => {
      response.writeHead(reply.statusCode, { 'content-type': 'application/json' }).flushHeaders();
      createInterface({ input: reply })
        .on('line', (line) => {
          const hasObjects = /"(image|nodeInfo)":/.test(line);
          response.write(`${hasObjects ? JSON.stringify(JSON.parse(line, addFields)) : line}\n`);
        })
        .on('error', () => response.destroy())
        .on('close', () => response.end());
    });
    request.pipe(upstream).on('error', () => response.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());

  const server = `http://127.0.0.1:${proxy.address().port}`;
  kubeconfig.clusters[0].cluster = { server, 'insecure-skip-tls-verify': true };
  writeFileSync(`${config}.kubeconfig`, JSON.stringify(kubeconfig));
  return `${config}.kubeconfig`;
}

it.for([
  { declaredFeatures: ['RestartAllContainersOnContainerExits'], expectedEvent: 'TriggeredScaleUp' },
  { declaredFeatures: [], expectedEvent: 'NotTriggerScaleUp' },
])(
  'a pod with RestartAllContainers gets $expectedEvent when Nodes declare $declaredFeatures',
  async ({ declaredFeatures, expectedEvent }, { cluster, onTestFinished, skip }) => {
    const kubeconfig = await startRewritingProxy(cluster, declaredFeatures, onTestFinished);
    await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
    cluster.writeConfig({ workers: {} });
    const provider = await cluster.startProvider({ env: { KUBECONFIG: kubeconfig } });
    const autoscaler = await cluster.startAutoscaler(provider, [
      `--kubeconfig=${kubeconfig}`,
      '--kube-api-content-type=application/json',
    ]);
    await autoscaler.waitForLoops(1);
    const minorVersion = Number(/Cluster Autoscaler.{0,12}1\.(\d+)/.exec(autoscaler.logs())?.[1]);
    skip(minorVersion < 36, 'it has no filter on declared features');

    await cluster.addPods(1);
    const { reason } = await autoscaler.waitFor('an Event about the pod', async () => {
      const { items } = await cluster.request('GET', '/api/v1/namespaces/default/events');
      return items.find((event) => /^(Triggered|NotTrigger)ScaleUp$/.test(event.reason));
    });
    expect(reason).toBe(expectedEvent);
  },
);
