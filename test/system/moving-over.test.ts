import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { PORTABLE_FLAGS } from '../../src/operations/import/portable-flags.ts';
import { hasAutoscaler, startAutoscaler } from '../support/autoscaler.ts';
import { canRunContainers } from '../support/container.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { INSTALLATIONS } from '../support/installations.ts';
import { commandsUnder, startInstallation } from '../support/moving-over.ts';
import { freePort, hasPrograms } from '../support/programs.ts';

/** INSTALLATION_DIRS names folders of your own to move over from, separated as in PATH. */
const installations =
  process.env.INSTALLATION_DIRS?.split(delimiter).map((folder) => [folder, () => folder]) ??
  Object.entries(INSTALLATIONS);

test('the guide takes at most six commands', () => {
  expect(commandsUnder(/^\d\./).length).toBeLessThanOrEqual(6);
});

/** The flags with which the guide keeps kube-hetzner's own autoscaler idle. */
const retiringFlags = JSON.parse(
  /cluster_autoscaler_extra_args = (\[.*?\])/.exec(
    readFileSync('docs/guides/moving-over.md', 'utf8'),
  )[1],
);

test('the guide gives kube-hetzner no flag that it refuses', () => {
  // kube-hetzner 3.1 sets these itself, and fails the plan if the extra arguments repeat one.
  const refused =
    /^--(v=|logtostderr|stderrthreshold|cloud-provider|nodes|leader-elect-resource-name|status-config-map-name)/;
  expect(retiringFlags.filter((flag) => refused.test(flag))).toEqual([]);
});

describe.runIf(hasAutoscaler() && hasPrograms('helm', 'kubectl') && canRunContainers())(
  'moving over',
  () => {
    test('the autoscaler has every flag that import carries over', () => {
      const { stdout, stderr } = spawnSync(process.env.AUTOSCALER_BIN, ['--help'], { env: {} });
      const known = `${stdout}${stderr}`.match(/(?<=^ +(-\w, )?--)[\w-]+/gm);
      expect([...PORTABLE_FLAGS].filter((name) => !known.includes(name))).toEqual([]);
    });

    test("with the guide's flags, kube-hetzner's autoscaler keeps running and never leads", async () => {
      const { kubeconfig, request, stop } = await startControlPlane();
      onTestFinished(stop);
      const autoscaler = await startAutoscaler({
        kubeconfig,
        provider: `127.0.0.1:${await freePort()}`,
        args: ['--leader-elect=true', '--leader-elect-retry-period=200ms', ...retiringFlags],
      });
      onTestFinished(() => autoscaler.stop());

      // It must not exit, since the installer waits for its Deployment to be available.
      await autoscaler.waitFor(
        'three failures to create the Lease',
        () => autoscaler.logs().match(/error initially creating/gi)?.length >= 3,
      );
      const leases = await request('GET', '/apis/coordination.k8s.io/v1/leases');
      expect(leases.items.map(({ metadata }) => metadata.name)).not.toContain('cluster-autoscaler');
    });

    test.each(installations)('from %s', async (_, folderOf) => {
      const cluster = await startInstallation(folderOf());
      const { deployment, idlePool, pool } = cluster.installation;

      const output = await cluster.follow(/^\d\./);
      if (process.env.INSTALLATION_DIRS) console.log(output);
      expect(output).toContain(`The autoscaler to stop is deployment/${deployment} `);
      expect(output).toContain('Adopted 1 of 1.');

      const chartPod = await cluster.runChartPod();
      expect(chartPod.nodeName).toBe('control-plane');
      const [pod] = await cluster.addPods(1, {
        nodeSelector: pool.labels,
        tolerations: pool.taints,
      });
      await chartPod.containers.autoscaler.waitFor(
        'the pod to have a node',
        async () => (await cluster.pendingPods()).length === 0,
      );

      const { metadata, spec } = await cluster.nodeOf(pod);
      expect(metadata.labels).toMatchObject({ ...pool.labels, 'hcloud/node-group': pool.name });
      expect(spec.taints).toEqual(pool.taints);
      const servers = cluster.simulator.servers;
      expect(servers.all().map(({ name }) => name)).toEqual(['in-tree', metadata.name]);
      expect(servers.ledger()).toHaveLength(2);
      expect(cluster.inTree.labels).toMatchObject({ 'hcloud-pools/cluster': 'prod' });
      const adopted = await cluster.request('GET', '/api/v1/nodes/in-tree');
      expect(adopted.metadata.labels).toMatchObject({ 'hcloud/node-group': idlePool });
      expect(chartPod.logs()).not.toMatch(/is forbidden/);

      // With the chart's own objects now in the input, the import finds nothing new.
      const again = await cluster.follow(/^1\./);
      expect(again).not.toMatch(/^Wrote|differs/m);
    });
  },
);
