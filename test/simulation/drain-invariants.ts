// Invariants 10 to 13, judged by what Hetzner and Kubernetes show.
import assert from 'node:assert/strict';
import { Job } from '../support/fake-cluster/controllers.ts';
import { Deployment } from '../support/fake-cluster/deployment.ts';
import { getNodeLifetimeMs } from '../support/fake-cluster/images.ts';
import {
  isNodeBound,
  isPlaceholder,
  isServing,
  isTerminating,
} from '../support/fake-cluster/pod.ts';
import { sortQueue } from '../support/fake-cluster/scheduler.ts';
import { poolOf, findCandidate } from './servers.ts';

export function addDrainInvariants(rig, referee) {
  const { cluster } = rig;
  /** By cordoned, Ready Node: each workload's ready count at the cordon, and the counts that are still to be restored. */
  const drains = new Map();
  /** By the user-data of a failing edit: the working nodes that were deleted for its servers. */
  const lostNodes = new Map();

  /** Whether one more pod like `pod` would be bound, beside `boundPods` and after the pending pods. */
  function isSchedulable(pod, boundPods) {
    const placement = cluster.createPlacement(boundPods.filter((each) => !isTerminating(each)));
    for (const pending of sortQueue(cluster.pending())) placement.schedule(pending);
    return placement.schedule(pod) !== undefined;
  }

  function checkSuccessor(pod) {
    // A detached pod has no controller: its successor already exists.
    if (!pod.controller) return;
    const others = cluster.all().filter((other) => other !== pod);
    assert(
      isSchedulable(pod, others),
      `invariant 10: evicted ${pod.name} from ${pod.node}, and its successor is unschedulable`,
    );
  }

  function checkLastReadyPod(pod) {
    const { workload } = pod;
    if (!(workload instanceof Deployment) || workload.strategy === 'Recreate') return;
    if (!isServing(pod) || workload.countReadyPods() > 1 || workload.replicas === 0) return;
    const isNextPodStarting = workload
      .listActivePods()
      .some(
        (other) =>
          other !== pod &&
          cluster.getNode(other.node)?.isCordoned === false &&
          cluster.getNode(other.node).isReady,
      );
    const canSurge =
      workload.listPods().length < workload.quota && isSchedulable(pod, cluster.all());
    assert(
      !isNextPodStarting && !canSurge,
      `invariant 11: evicted ${pod.name}, the last ready pod of ${workload.name}`,
    );
  }

  function checkEviction(pod) {
    referee.checkLeader();
    const node = cluster.getNode(pod.node);
    if (!node?.isReady) return;
    assert(
      node.isCordoned,
      `invariant 10: evicted ${pod.name} from ${node.name}, which is not cordoned`,
    );
    if (isNodeBound(pod) || isPlaceholder(pod)) return;
    assert(!(pod.workload instanceof Job), `evicted ${pod.name}, which runs to completion`);
    checkSuccessor(pod);
    checkLastReadyPod(pod);
    if (!pod.workload || !isServing(pod)) return;
    const { initialCounts, expectedCounts } = drains.get(node.name);
    const readyCount = Math.min(
      initialCounts.get(pod.workload) ?? 0,
      pod.workload.countReadyPods(),
    );
    expectedCounts.set(pod.workload, Math.max(readyCount, expectedCounts.get(pod.workload) ?? 0));
  }

  function trackDrains() {
    const cordoned = cluster.listNodes().filter((node) => node.isCordoned && node.isReady);
    for (const name of drains.keys())
      if (!cordoned.some((node) => node.name === name)) drains.delete(name);
    for (const { name } of cordoned) {
      const { expectedCounts } = drains.getOrInsertComputed(name, () => ({
        initialCounts: new Map(cluster.workloads.map((each) => [each, each.countReadyPods()])),
        expectedCounts: new Map(),
      }));
      for (const [workload, count] of expectedCounts) {
        if (workload.countReadyPods() >= Math.min(count, workload.replicas))
          expectedCounts.delete(workload);
      }
    }
  }

  function checkEditCost(server) {
    const pool = rig.plan.config.pools.find(({ name }) => name === poolOf(server));
    const failing = rig
      .ours()
      .find((other) => findCandidate(other, rig) === server && getNodeLifetimeMs(other));
    if (!pool || failing?.userData !== pool.userData.toString()) return;
    const lost = lostNodes.getOrInsert(pool.userData, new Set()).add(server.name);
    assert(
      lost.size <= pool.replace.surge,
      `invariant 13: an edit whose Nodes fail has cost pool ${pool.name} ${lost.size} nodes`,
    );
  }

  function checkWorkingNodeRemoval(server) {
    const { name } = server;
    cluster.settle();
    const [pod] = cluster.listMovablePods(name).filter((each) => !isPlaceholder(each));
    assert(!pod, `invariant 12: removed ${name} under pod ${pod?.name}`);
    const [workload] = drains.get(name)?.expectedCounts.keys() ?? [];
    assert(!workload, `invariant 12: removed ${name} before ${workload?.name} was ready elsewhere`);
    checkEditCost(server);
  }

  cluster.events.on(
    'evict',
    referee.watching(checkEviction, () => {}),
  );
  cluster.events.on('settled', trackDrains);
  referee.checkWorkingNodeRemoval = checkWorkingNodeRemoval;
}
