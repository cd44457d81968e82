// Compares src/scheduling with kube-scheduler. SCHEDULING_CASES=5000 runs the full size.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { describeFailure } from '../../src/scheduling/failure.ts';
import { scoreNodes } from '../../src/scheduling/framework.ts';
import { readPodInfo } from '../../src/scheduling/pod-info.ts';
import { checkFit } from '../../src/scheduling/simulate.ts';
import { createRandom } from '../simulation/random.ts';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { hasPrograms, startProgram } from '../support/programs.ts';
import {
  createRandomCluster,
  createRandomPod,
  createSharedObjects,
  NODE_NAMES,
} from '../support/random-cluster.ts';
import { createSnapshot } from '../support/snapshot.ts';

const CASE_COUNT = Number(process.env.SCHEDULING_CASES ?? 750);
const CASES_PER_CLUSTER = 125;
const SEED = Number(process.env.SEED ?? 1);
const API_PATHS = {
  priorityclasses: '/apis/scheduling.k8s.io/v1',
  csinodes: '/apis/storage.k8s.io/v1',
  storageclasses: '/apis/storage.k8s.io/v1',
};

const getPath = (resource, namespace) =>
  `${API_PATHS[resource] ?? '/api/v1'}${namespace ? `/namespaces/${namespace}` : ''}/${resource}`;
const getPodPath = ({ metadata }) => `${getPath('pods', metadata.namespace)}/${metadata.name}`;

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS, 'kube-scheduler'))(
  'the scheduler model',
  () => {
    const limit = pLimit(8);
    const shared = {};
    let plane;

    const createObjects = (resource, objects) =>
      limit.map(objects, (object) =>
        plane.request('POST', getPath(resource, object.metadata.namespace), object),
      );
    const listPods = async () => (await plane.request('GET', getPath('pods'))).items;

    beforeAll(async () => {
      plane = await startControlPlane({
        apiServerArgs: ['--disable-admission-plugins=TaintNodesByCondition,ServiceAccount'],
      });
      for (const [resource, objects] of Object.entries(createSharedObjects())) {
        shared[resource] = await createObjects(resource, objects);
      }
    });
    afterEach(deleteCluster);
    afterAll(() => plane?.stop());

    async function createCluster(random) {
      const cluster = createRandomCluster(random);
      const nodes = await createObjects('nodes', cluster.nodes);
      const pods = await createObjects('pods', cluster.pods);
      // Without a kubelet, these stay terminating.
      await limit.map(
        pods.filter(() => random.chance(0.1)),
        (pod) => plane.request('DELETE', getPodPath(pod)),
      );
      return nodes;
    }

    async function deleteCluster() {
      for (const { metadata } of shared.namespaces) {
        await plane.request('DELETE', `${getPath('pods', metadata.name)}?gracePeriodSeconds=0`);
      }
      await plane.request('DELETE', getPath('nodes'));
    }

    /**
     * Runs a new scheduler, whose caches are therefore complete, until it has tried every pod. Its
     * extender gets the Nodes that passed all filters, and keeps those that `filterNodes` returns.
     */
    async function runScheduler(filterNodes) {
      await using extender = createServer(async (request, response) => {
        const { Pod, NodeNames } = await json(request);
        response.end(JSON.stringify({ NodeNames: filterNodes(Pod.metadata.name, NodeNames) }));
      });
      await once(extender.listen(0, '127.0.0.1'), 'listening');
      const configFile = join(dirname(plane.kubeconfig), 'scheduler.json');
      const config = {
        apiVersion: 'kubescheduler.config.k8s.io/v1',
        kind: 'KubeSchedulerConfiguration',
        clientConnection: { kubeconfig: plane.kubeconfig, qps: 1000, burst: 1000 },
        leaderElection: { leaderElect: false },
        extenders: [
          {
            urlPrefix: `http://127.0.0.1:${extender.address().port}`,
            filterVerb: 'filter',
            nodeCacheCapable: true,
          },
        ],
      };
      writeFileSync(configFile, JSON.stringify(config));
      const scheduler = startProgram('kube-scheduler', [
        `--config=${configFile}`,
        '--secure-port=0',
      ]);
      try {
        const wasTried = ({ spec, status }) => spec.nodeName || status.conditions?.length;
        return await scheduler.waitFor(
          'a scheduling attempt for every pod',
          async () => {
            const pods = await listPods();
            return pods.every(wasTried) && pods;
          },
          { interval: 1000 },
        );
      } finally {
        await scheduler.stop();
      }
    }

    /** Pods that fit no Node, so that they stay nominated. */
    async function createNominatedPods(random) {
      for (let index = 0; index < 2; index++) {
        const pod = createRandomPod(random, `nominated-${index}`, { hasVolumes: false });
        pod.spec.nodeSelector = { absent: 'true' };
        await createObjects('pods', [pod]);
        await plane.request('PATCH', `${getPodPath(pod)}/status`, {
          status: { nominatedNodeName: random.pick(NODE_NAMES) },
        });
      }
    }

    /** The model does not get these claims, and must predict them from their templates. */
    function createEphemeralClaims(pods) {
      const claims = pods.flatMap(({ metadata: { name, namespace, uid }, spec }) =>
        (spec.volumes ?? [])
          .filter((volume) => volume.ephemeral)
          .map((volume) => ({
            metadata: {
              name: `${name}-${volume.name}`,
              namespace,
              ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
            },
            spec: volume.ephemeral.volumeClaimTemplate.spec,
          })),
      );
      return createObjects('persistentvolumeclaims', claims);
    }

    it(
      `accepts the Nodes that kube-scheduler accepts, for ${CASE_COUNT} pods`,
      { timeout: 120_000 + CASE_COUNT * 300 },
      async () => {
        const random = createRandom(SEED);
        const counts = { pods: 0, acceptedNodes: 0, rejectedNodes: 0 };
        const falseAccepts = [];
        const falseRejects = [];
        const soleFailureCounts = {};
        while (counts.pods < CASE_COUNT) {
          const nodes = await createCluster(random);
          await createNominatedPods(random);
          const probes = await createObjects(
            'pods',
            Array.from({ length: CASES_PER_CLUSTER }, () =>
              createRandomPod(random, `probe-${counts.pods++}`),
            ),
          );
          await createEphemeralClaims(probes);
          // The extender rejects every Node, so all probes are judged against the same cluster.
          const feasibleNodes = new Map();
          const pods = await runScheduler((podName, nodeNames) => {
            feasibleNodes.set(podName, nodeNames);
            return [];
          });
          expect(pods.filter(({ status }) => status.nominatedNodeName)).toHaveLength(2);

          const snapshot = createSnapshot({ ...shared, nodes, pods });
          for (const pod of probes.map(readPodInfo)) {
            for (const nodeName of NODE_NAMES) {
              const failures = checkFit(snapshot, pod, nodeName);
              const isFeasible = feasibleNodes.get(pod.name)?.includes(nodeName);
              const verdict = { pod: pod.name, nodeName, failures: failures.map(describeFailure) };
              counts[isFeasible ? 'acceptedNodes' : 'rejectedNodes']++;
              if (isFeasible && failures.length > 0) falseRejects.push(verdict);
              if (!isFeasible && failures.length === 0) falseAccepts.push(verdict);
              if (failures.length === 1) {
                const [{ kind }] = failures;
                soleFailureCounts[kind] = (soleFailureCounts[kind] ?? 0) + 1;
              }
            }
          }
          // Logged for each cluster, so that a long run shows its progress.
          console.log(JSON.stringify({ ...counts, falseAccepts, falseRejects }));
          await deleteCluster();
        }

        expect(falseAccepts).toEqual([]);
        expect(falseRejects.length).toBeLessThan(counts.acceptedNodes / 100);
        expect(counts.acceptedNodes).toBeGreaterThan(counts.rejectedNodes / 10);
        // Each filter alone decides some verdicts, so a fault in any of them fails this test.
        expect(Object.keys(soleFailureCounts).sort()).toEqual([
          'claim',
          'existing-anti-affinity',
          'host-port',
          'node-affinity',
          'pod-affinity',
          'pod-anti-affinity',
          'resources',
          'taint',
          'topology-label',
          'topology-spread',
          'unschedulable',
          'volume-count',
          'volume-topology',
        ]);
      },
    );

    it(
      'gives its best score to the Node that kube-scheduler chooses',
      { timeout: 120_000 + CASE_COUNT * 60 },
      async () => {
        const random = createRandom(SEED);
        const scoreGaps = [];
        for (let podCount = 0; podCount < CASE_COUNT / 5;) {
          const nodes = await createCluster(random);
          const snapshot = createSnapshot({ ...shared, nodes, pods: await listPods() });
          await createObjects(
            'pods',
            Array.from({ length: 50 }, () =>
              createRandomPod(random, `pod-${podCount++}`, { hasVolumes: false }),
            ),
          );
          // The scheduler handles one pod at a time, so the extender sees the order of placements.
          const feasibleNodes = new Map();
          const pods = await runScheduler((podName, nodeNames) => {
            feasibleNodes.set(podName, nodeNames);
            return nodeNames;
          });
          for (const [podName, nodeNames] of feasibleNodes) {
            const pod = readPodInfo(pods.find(({ metadata }) => metadata.name === podName));
            // A retry of this pod was still being bound when the pods were listed.
            if (pod.nodeName === '') break;
            const scores = scoreNodes(
              snapshot,
              pod,
              nodeNames.map((name) => snapshot.getNode(name)),
            );
            if (scores.length > 1)
              scoreGaps.push(Math.max(...scores) - scores[nodeNames.indexOf(pod.nodeName)]);
            snapshot.addPod(pod, pod.nodeName);
          }
          await deleteCluster();
        }
        const exactCount = scoreGaps.filter((gap) => gap === 0).length;
        console.log({
          placementCount: scoreGaps.length,
          exactCount,
          maxScoreGap: Math.max(...scoreGaps),
        });
        // Releases differ in the balanced allocation score, so some choices differ.
        expect(exactCount / scoreGaps.length).toBeGreaterThan(0.75);
        expect(Math.max(...scoreGaps)).toBeLessThan(50);
      },
    );
  },
);
