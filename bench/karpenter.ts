// The real Karpenter with its kwok provider, which creates Node objects and no servers.
import { mkdtempDisposableSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { SECOND } from '../src/time/clock.ts';
import type { PricedType } from '../test/support/lower-bound.ts';
import { freePort, startProgram, waitFor } from '../test/support/programs.ts';
import { ignoreStaleWrite, startWatch } from '../test/support/watch.ts';
import { BOOT_TIME } from '../test/support/workload-cluster.ts';

const NODES = '/api/v1/nodes';
const PODS = '/api/v1/namespaces/default/pods';
const NODE_POOLS = '/apis/karpenter.sh/v1/nodepools';
const NOT_READY = 'node.kubernetes.io/not-ready';
/** The kwok provider subtracts this from the resources of each type. */
const OVERHEAD = { cpuMillis: 100, memoryMiB: 10 };
const REEVALUATION_INTERVAL = 20 * SECOND;

export function hasKarpenter(): boolean {
  if (!process.env.KARPENTER_BIN || !process.env.KARPENTER_CRD_DIR) {
    process.stderr.write('Skipping: KARPENTER_BIN or KARPENTER_CRD_DIR is not set.\n');
    return false;
  }
  const addresses = Object.values(networkInterfaces()).flat();
  if (addresses.every(({ internal }) => internal)) return true;
  process.stderr.write(
    'Skipping: Karpenter listens on every interface, so it needs a private network namespace:\n' +
      "  unshare -rn sh -c 'ip link set lo up && npm run bench -- consolidation'\n",
  );
  return false;
}

const buildRequirement = (key: string, value: string) => ({ key, operator: 'In', values: [value] });

/** Unless its NodePool requires this, Karpenter asks for spot capacity for every replacement. */
const ON_DEMAND = buildRequirement('karpenter.sh/capacity-type', 'on-demand');

const buildInstanceType = ({ name, monthlyCost, cpuMillis, memoryMiB }: PricedType) => ({
  name,
  architecture: 'amd64',
  operatingSystems: ['linux'],
  resources: {
    cpu: `${cpuMillis + OVERHEAD.cpuMillis}m`,
    memory: `${Math.floor((memoryMiB + OVERHEAD.memoryMiB) * 1024)}Ki`,
  },
  offerings: [
    {
      Price: monthlyCost,
      Requirements: [ON_DEMAND, buildRequirement('topology.kubernetes.io/zone', 'fsn1-dc14')],
    },
  ],
});

async function createNodePool({ request }, consolidateAfter: number): Promise<void> {
  const crdDirectory = process.env.KARPENTER_CRD_DIR;
  for (const file of readdirSync(crdDirectory)) {
    const definition = parse(readFileSync(join(crdDirectory, file), 'utf8'));
    await request('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
  }
  const nodeClassRef = { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'default' };
  const createObject = (path: string, apiVersion: string, kind: string, spec: object) =>
    waitFor(`the API server to accept a ${kind}`, () =>
      request('POST', path, { apiVersion, kind, metadata: { name: 'default' }, spec }),
    );
  const kwokVersion = `${nodeClassRef.group}/v1alpha1`;
  await createObject(`/apis/${kwokVersion}/kwoknodeclasses`, kwokVersion, nodeClassRef.kind, {
    nodeRegistrationDelay: `${BOOT_TIME / SECOND}s`,
  });
  await createObject(NODE_POOLS, 'karpenter.sh/v1', 'NodePool', {
    template: {
      spec: { nodeClassRef, requirements: [ON_DEMAND] },
    },
    disruption: {
      consolidationPolicy: 'WhenEmptyOrUnderutilized',
      consolidateAfter: `${consolidateAfter / SECOND}s`,
    },
  });
}

/** Makes each new Node Ready, and gives it a simulated server, so that it is billed as ours are. */
function watchKwokNodes({ controlPlane, request, simulator, signal }): Promise<void> {
  const serverIds = new Map<string, number>();
  const patchNode = (path: string, patch: object) =>
    request('PATCH', `${NODES}/${path}`, patch).catch(ignoreStaleWrite(signal));
  const onEvent = (eventType: string, { metadata, spec, status }) => {
    const { name, labels, resourceVersion } = metadata;
    if (eventType === 'DELETED') return simulator.servers.remove(serverIds.get(name));
    if (eventType === 'ADDED') {
      const type = labels['node.kubernetes.io/instance-type'];
      serverIds.set(name, simulator.servers.add({ type }).id);
      const lastTransitionTime = new Date().toISOString();
      const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime }];
      void patchNode(`${name}/status`, { status: { capacity: status.allocatable, conditions } });
    } else if (spec.taints?.some(({ key }) => key === NOT_READY)) {
      const taints = spec.taints.filter(({ key }) => key !== NOT_READY);
      void patchNode(name, { metadata: { resourceVersion }, spec: { taints } });
    }
  };
  return startWatch(controlPlane, NODES, onEvent, signal);
}

/**
 * After a pass that finds nothing, Karpenter waits 5 minutes unless the cluster changes. Deleting a
 * pod ends that wait, even one that was never scheduled. An edit of the NodePool would too, but it
 * makes the NodePool unready for a moment, which fails the consolidation under way.
 */
function triggerReevaluations({ request, signal }): void {
  const spec = {
    containers: [{ name: 'main', image: 'none' }],
    schedulingGates: [{ name: 'example.com/never' }],
  };
  const createAndDeletePod = async () => {
    const { metadata } = await request('POST', PODS, {
      metadata: { generateName: 'gated-' },
      spec,
    });
    await request('DELETE', `${PODS}/${metadata.name}`);
  };
  const timer = setInterval(
    () => createAndDeletePod().catch(ignoreStaleWrite(signal)),
    REEVALUATION_INTERVAL,
  );
  signal.addEventListener('abort', () => clearInterval(timer));
}

export async function startKarpenter(cluster, types: PricedType[], consolidateAfter: number) {
  await createNodePool(cluster, consolidateAfter);
  await watchKwokNodes(cluster);
  using directory = mkdtempDisposableSync(join(tmpdir(), 'karpenter-'));
  const typesFile = join(directory.path, 'instance-types.json');
  writeFileSync(typesFile, JSON.stringify(types.map(buildInstanceType)));
  const probePort = await freePort();
  const karpenter = startProgram(
    process.env.KARPENTER_BIN,
    [
      `--instance-types-file-path=${typesFile}`,
      '--disable-leader-election=true',
      `--metrics-port=${await freePort()}`,
      `--health-probe-port=${probePort}`,
    ],
    { env: { KUBECONFIG: cluster.kubeconfig } },
  );
  cluster.programs.push(karpenter);
  const isReady = async () => (await fetch(`http://127.0.0.1:${probePort}/readyz`)).ok;
  await karpenter.waitFor('Karpenter to be ready', isReady);
  triggerReevaluations(cluster);
}
