import { describe, expect, it } from 'vitest';
import { describeFailure } from '../../src/scheduling/failure.ts';
import { createSuccessor, readPodInfo } from '../../src/scheduling/pod-info.ts';
import { checkFit, simulateScheduling } from '../../src/scheduling/simulate.ts';
import { ClusterSnapshot } from '../../src/scheduling/snapshot.ts';
import { createRandom } from '../simulation/random.ts';
import {
  createRandomCluster,
  createRandomPod,
  createSharedObjects,
} from '../support/random-cluster.ts';
import { createSnapshot } from '../support/snapshot.ts';

const SEEDS = Array.from({ length: 8 }, (_, index) => index + 1);

function createScenario(seed) {
  const random = createRandom(seed);
  const snapshot = createSnapshot({ ...createSharedObjects(), ...createRandomCluster(random) });
  const probes = Array.from({ length: 20 }, (_, index) =>
    readPodInfo(createRandomPod(random, `probe-${index}`)),
  );
  return { random, snapshot, probes };
}

function mutateRandomly(random, snapshot) {
  for (let step = 0; step < 6; step++) {
    const { node, pods } = random.pick([...snapshot.listNodes()]);
    random.pick([
      () => snapshot.removeNode(node.name),
      () => snapshot.cordonNode(node.name),
      () => snapshot.addNode({ ...node, name: `${node.name}-copy` }),
      () => pods.slice(0, 2).forEach((pod) => snapshot.removePod(pod)),
      () =>
        snapshot.addPod(createSuccessor(readPodInfo(createRandomPod(random, 'added'))), node.name),
      () => simulateScheduling(snapshot, pods.map(createSuccessor)),
    ])();
  }
}

const listVerdicts = (snapshot, probes) =>
  [...snapshot.listNodes()].flatMap(({ node }) =>
    probes.map(
      (pod) => `${pod.name} on ${node.name}: ${checkFit(snapshot, pod, node.name).length === 0}`,
    ),
  );

describe.each(SEEDS)('a snapshot of seed %i', (seed) => {
  it('is not changed by its fork or its parent', () => {
    const { random, snapshot, probes } = createScenario(seed);
    const expected = listVerdicts(snapshot, probes);
    const untouchedFork = snapshot.fork();
    mutateRandomly(random, snapshot.fork());
    expect(listVerdicts(snapshot, probes)).toEqual(expected);
    mutateRandomly(random, snapshot);
    expect(listVerdicts(untouchedFork, probes)).toEqual(expected);
  });

  it('gives the same verdicts after changes as a new snapshot of the result', () => {
    const { random, snapshot, probes } = createScenario(seed);
    mutateRandomly(random, snapshot);
    const infos = [...snapshot.listNodes()];
    const rebuilt = ClusterSnapshot.create({
      ...Object.fromEntries(
        Object.entries(snapshot.objects).map(([key, map]) => [key, map.values()]),
      ),
      nodes: infos.map(({ node }) => node),
      pods: infos.flatMap(({ node, pods }) => pods.map((pod) => ({ ...pod, nodeName: node.name }))),
    });
    expect(listVerdicts(snapshot, probes)).toEqual(listVerdicts(rebuilt, probes));
  });

  it('places a pod on a feasible Node, or names a failure for every Node', () => {
    const { snapshot, probes } = createScenario(seed);
    const nodeNames = [...snapshot.listNodes()].map(({ node }) => node.name);
    for (const pod of probes) {
      const feasible = nodeNames.filter((name) => checkFit(snapshot, pod, name).length === 0);
      const { placements, unschedulable } = simulateScheduling(snapshot, [pod]);
      if (feasible.length > 0) {
        expect(feasible).toContain(placements.get(pod));
      } else {
        const [{ failures }] = unschedulable;
        expect([...failures.keys()]).toEqual(nodeNames);
        expect([...failures.values()].map(describeFailure).join()).not.toMatch(/undefined|NaN/);
      }
    }
  });
});
