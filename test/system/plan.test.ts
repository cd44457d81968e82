// `plan` against a real API server, with the role that the manual gives.
import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { startOperator } from '../support/operator.ts';
import { hasPrograms } from '../support/programs.ts';
import { seedServers } from '../support/seeded-fleet.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const MANUAL = readFileSync(
  new URL('../../docs/reference/permissions.md', import.meta.url),
  'utf8',
);
const ROLE = parse(/### plan[^]*?```yaml\n([^]*?)```/.exec(MANUAL)[1]);
const NOT_EVICTABLE = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS))('with a real API server', () => {
  let plane;
  beforeAll(async () => (plane = await startControlPlane()));
  afterAll(() => plane?.stop());

  async function createAccount(name, rules) {
    const metadata = { name };
    await plane.request('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata });
    await plane.request('POST', `${RBAC}/clusterroles`, { metadata, rules });
    await plane.request('POST', `${RBAC}/clusterrolebindings`, {
      metadata,
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
    });
    return { KUBECONFIG: await plane.kubeconfigForServiceAccount('default', name) };
  }

  it("the documented role is enough, and the provider's own pod blocks no node", async () => {
    const env = await createAccount('reader', ROLE.rules);
    const pools = { web: { replace: { when: ['outdated'] } } };
    const { run, simulator, config, writes } = await startOperator(pools, env);
    const servers = seedServers(simulator, config, 2);
    const podLabels = [{ 'hcloud-pools/provider': 'true' }, {}];
    for (const [index, { id, name }] of servers.entries()) {
      await plane.request('POST', '/api/v1/nodes', {
        metadata: { name },
        spec: { providerID: `hcloud://${id}` },
        status: {
          capacity: { cpu: '2', memory: '4Gi', pods: '110' },
          conditions: [{ type: 'Ready', status: 'True' }],
        },
      });
      await plane.request('PATCH', `/api/v1/nodes/${name}`, { spec: { taints: null } });
      const podName = `pod-${index}`;
      const owner = {
        apiVersion: 'apps/v1',
        kind: 'ReplicaSet',
        name: 'a',
        uid: 'a',
        controller: true,
      };
      await plane.request('POST', '/api/v1/namespaces/default/pods', {
        metadata: {
          name: podName,
          labels: podLabels[index],
          annotations: NOT_EVICTABLE,
          ownerReferences: [owner],
        },
        spec: { serviceAccountName: 'reader', containers: [{ name: 'main', image: 'none' }] },
      });
      await plane.request('POST', `/api/v1/namespaces/default/pods/${podName}/binding`, {
        metadata: { name: podName },
        target: { name },
      });
    }
    writeFileSync(config, readFileSync(config, 'utf8').replace('ubuntu-24.04', 'debian-13'));

    const { code, stdout, stderr } = await run('plan', '--json', '--detailed-exitcode');
    expect({ code, stderr }).toEqual({ code: 2, stderr: '' });
    expect(JSON.parse(stdout).pools[0].changes).toMatchObject([
      { action: 'replace', keys: ['image'], servers: [{ name: servers[0].name }] },
      { action: 'blocked', blocker: { detail: expect.stringContaining('default/pod-1') } },
    ]);
    expect(writes()).toEqual([]);
  });

  it('names a missing permission, and prints no plan', async () => {
    const rules = ROLE.rules.filter(({ apiGroups }) => !apiGroups.includes('policy'));
    const { run } = await startOperator(undefined, await createAccount('partial', rules));
    expect(await run('plan', '--detailed-exitcode')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/403.*cannot list resource "poddisruptionbudgets"/),
    });
  });
});
