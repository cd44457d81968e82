import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { registrationIn } from './read-user-data.ts';
import { cloudLabels, kubeletLabels, resourcesOf } from './real-node.ts';

const NODES = '/api/v1/nodes';
const CSI_NODES = '/apis/storage.k8s.io/v1/csinodes';
const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
const NOT_READY = 'node.kubernetes.io/not-ready';

/**
 * Creates a Node and its CSINode, as a kubelet does. Autoscaler 1.37 fails every loop while a Node
 * has no CSINode, so that comes first.
 */
export async function createNode(request, node) {
  const csiNode = { metadata: { name: node.metadata.name }, spec: { drivers: [] } };
  await request('POST', CSI_NODES, csiNode).catch((error) => {
    if (error.status !== 409) throw error;
  });
  return request('POST', NODES, node);
}

/**
 * Stands in for kubelets, the cloud controller and the node controllers. A running simulated server
 * becomes a Node with what its user-data says, and is Ready `bootTime` after it was powered on.
 * The options can be changed on the result, for the Nodes that follow.
 */
export function startFakeNodes({ controlPlane: { request }, simulator, ...options }) {
  const nodes = {
    bootTime: 1000,
    /** A server waits for as long as this is false. */
    joins: (server) => server.userData !== '',
    providerID: (server) => `hcloud://${server.id}`,
    /** Kubelet settings in the user's own part of the user-data. */
    ownSettings: {},
    /** Taints in the user's own part of the user-data. */
    ownTaints: [],
    nodeName: (server) => server.name,
    /** Backdates readiness. The autoscaler takes a Node as a template once it is a minute old. */
    readyFor: 0,
    /** Polls for terminating pods and deletes them, whatever their grace period. */
    deletesTerminatingPods: true,
    ...options,
  };

  const readiness = (status, since) => ({
    conditions: [{ type: 'Ready', status, lastTransitionTime: new Date(since).toISOString() }],
  });

  const register = (server) => {
    const { labels, taints, settings } = registrationIn(server.userData);
    return createNode(request, {
      metadata: { name: nodes.nodeName(server), labels: { ...kubeletLabels(server), ...labels } },
      spec: {
        taints: [
          ...taints,
          ...nodes.ownTaints,
          { key: UNINITIALIZED, value: 'true', effect: 'NoSchedule' },
        ],
      },
      status: {
        ...resourcesOf(server, { ...settings, ...nodes.ownSettings }),
        ...readiness('False', Date.now()),
      },
    });
  };

  const liftTaint = async (server, key, { labels, providerID } = {}) => {
    const { metadata, spec } = await request('GET', `${NODES}/${nodes.nodeName(server)}`);
    await request('PATCH', `${NODES}/${nodes.nodeName(server)}`, {
      metadata: { resourceVersion: metadata.resourceVersion, labels },
      spec: { providerID, taints: spec.taints.filter((taint) => taint.key !== key) },
    });
  };

  const initialize = (server) =>
    liftTaint(server, UNINITIALIZED, {
      labels: cloudLabels(server),
      providerID: nodes.providerID(server),
    });

  const becomeReady = async (server) => {
    const status = readiness('True', Date.now() - nodes.readyFor);
    await request('PATCH', `${NODES}/${nodes.nodeName(server)}/status`, { status });
    await liftTaint(server, NOT_READY);
  };

  const stages = [
    { shareOfBoot: 0.85, run: register },
    { shareOfBoot: 0.9, run: initialize },
    { shareOfBoot: 1, run: becomeReady },
  ];
  const stagesDone = new Map();
  // A rebuilt server registers again, which fails with 409 while its old Node exists.
  simulator.servers.events.on('rebuilt', (server) => stagesDone.set(server, 0));

  const boot = async (server) => {
    if (server.status !== 'running' || !nodes.joins(server)) return;
    for (let done = stagesDone.get(server) ?? 0; done < stages.length; done++) {
      if (Date.now() < server.booted + nodes.bootTime * stages[done].shareOfBoot) return;
      await stages[done].run(server);
      stagesDone.set(server, done + 1);
    }
  };

  const removePods = async (fieldSelector, shouldGo = () => true) => {
    const { items } = await request('GET', `/api/v1/pods?fieldSelector=${fieldSelector}`);
    for (const { metadata } of items.filter(shouldGo)) {
      const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
      await request('DELETE', `${path}?gracePeriodSeconds=0`);
    }
  };

  const remove = async (server) => {
    await removePods(`spec.nodeName=${nodes.nodeName(server)}`);
    stagesDone.delete(server);
    await request('DELETE', `${NODES}/${nodes.nodeName(server)}`);
  };

  // Whatever lost a race with another writer is tried again on the next round.
  const unlessRace = (error) => {
    if (error.status !== 404 && error.status !== 409) throw error;
  };
  const limit = pLimit(8);
  const each = (servers, step) => limit.map(servers, (server) => step(server).catch(unlessRace));

  let stopped = false;
  const running = (async () => {
    for (let round = 0; !stopped; round++) {
      const booting = simulator.servers.all().filter((s) => stagesDone.get(s) !== stages.length);
      await each(booting, boot);
      await each(
        [...stagesDone.keys()].filter((server) => server.deleted !== undefined),
        remove,
      );
      if (nodes.deletesTerminatingPods && round % 10 === 0) {
        const isEnding = (pod) => pod.metadata.deletionTimestamp;
        await removePods('spec.nodeName!=', isEnding).catch(unlessRace);
      }
      await delay(100);
    }
  })();

  return Object.assign(nodes, {
    async stop() {
      stopped = true;
      await running;
    },
  });
}
