import { pino } from 'pino';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { releaseHolds } from '../../src/nodes/release.ts';
import { startNodeSync } from '../../src/nodes/sync.ts';
import { STARTUP_TAINT } from '../../src/pools/taints.ts';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import {
  HOLD_MARK,
  HOLD,
  aNode,
  aServer,
  createFakeKubernetes,
  createFakeSource,
} from '../support/fake-kubernetes.ts';
import { waitFor } from '../support/programs.ts';
import { createSteppedClock } from '../support/stepped-clock.ts';

const ROLE = 'node-role.kubernetes.io/worker';
const worker = (id = 1, overrides = {}) => aServer({ id, labels: { [ROLE]: '' }, ...overrides });
const paid = (id = 1) => worker(id, { keepPaidHour: { unneededTime: 10 * MINUTE } });

function start(
  servers,
  { kubernetes = createFakeKubernetes(), failing = {}, active = true, owner = 'prod' } = {},
) {
  const clock = createSteppedClock();
  const source = createFakeSource(servers);
  const logs = [];
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line).msg) });
  source.setActive(active);
  Object.assign(kubernetes.failing, failing);
  const sync = startNodeSync({ kubernetes, source, owner, clock, log });
  onTestFinished(() => clock.run(sync.stop()));
  const metadataOf = (id) => kubernetes.get(`workers-${id}`).metadata;
  return {
    clock,
    source,
    kubernetes,
    logs,
    sync,
    hasRole: (id = 1) => ROLE in metadataOf(id).labels,
    isHeld: (id = 1) => HOLD in metadataOf(id).annotations,
    async join(server, options) {
      kubernetes.add(aNode(server, options));
      await clock.advance(0);
    },
  };
}

describe('Node sync', () => {
  it('labels a Node as soon as it joins, with one patch, and then leaves it alone', async () => {
    const { join, hasRole, clock, kubernetes, logs } = start([worker()]);
    await join(worker(), { taints: [STARTUP_TAINT] });
    expect(hasRole()).toBe(true);
    await clock.advance(HOUR);
    expect(kubernetes.calls).toMatchObject({ patchNode: 1, recordEvent: 0 });
    expect(logs).toEqual([]);
  });

  it('looks at no settled Node while nothing changes', async () => {
    const { join, clock, source } = start([worker()]);
    await join(worker());
    const serverOf = vi.spyOn(source, 'serverOf');
    await clock.advance(HOUR);
    expect(serverOf).not.toHaveBeenCalled();
  });

  it('shows every Node to the fleet, and patches none whose name or providerID differs', async () => {
    const { join, source, kubernetes } = start([worker()]);
    await join(worker(), { providerID: 'k3s://workers-1', taints: [STARTUP_TAINT] });
    await join(worker(1, { name: 'impostor' }), { status: { allocatable: { memory: '1Ki' } } });
    expect(source.state.nodeOf(worker())).toMatchObject({
      name: 'impostor',
      status: { ready: true, allocatable: { memory: 1024 } },
    });
    kubernetes.remove('impostor');
    expect(source.state.nodeOf(worker())).toMatchObject({ providerID: 'k3s://workers-1' });
    expect(kubernetes.calls.patchNode).toBe(0);
  });

  it('changes nothing while no autoscaler calls, and catches up when one does', async () => {
    const { join, source, clock, kubernetes, hasRole } = start([worker()], { active: false });
    await join(worker());
    await join(worker(2), { annotations: { [HOLD]: 'true', [HOLD_MARK]: 'prod until 2026' } });
    await clock.advance(HOUR);
    expect(kubernetes.calls.patchNode).toBe(0);
    source.setActive(true);
    await clock.advance(0);
    expect(hasRole()).toBe(true);
  });

  it('reaches every one of a thousand Nodes when the fleet changes', async () => {
    const servers = Array.from({ length: 1000 }, (_, i) => worker(i + 1));
    const { source, kubernetes, hasRole } = start(servers, { active: false });
    for (const server of servers) kubernetes.add(aNode(server));
    await waitFor('the listing', () => source.state.nodeOf(servers.at(-1)));
    source.setActive(true);
    await waitFor('the labels', () => servers.every(({ id }) => hasRole(id)));
    expect(kubernetes.calls.patchNode).toBe(1000);
  });

  it('keeps a taint that another writer added just before its patch, and reports one repair', async () => {
    const server = worker(1, { labels: { tier: 'a' } });
    const { join, kubernetes, logs } = start([server]);
    const theirs = { key: 'theirs', effect: 'NoSchedule' };
    const { patchNode } = kubernetes;
    kubernetes.patchNode = (...args) => {
      kubernetes.patchNode = patchNode;
      kubernetes.edit(server.name, { spec: { taints: [STARTUP_TAINT, theirs] } });
      return patchNode(...args);
    };
    await join(server, { taints: [STARTUP_TAINT] });
    expect(kubernetes.get(server.name).spec.taints).toEqual([theirs]);
    expect(kubernetes.events).toMatchObject([{ node: server.name, reason: 'Repaired' }]);
    expect(logs).toEqual([expect.stringMatching(/^Repaired Node workers-1.*label tier=a/)]);
  });

  it('repairs and logs when it may not record Events', async () => {
    const server = worker(1, { labels: { tier: 'a' } });
    const { join, logs } = start([server], { failing: { recordEvent: 'Forbidden' } });
    await join(server);
    expect(logs).toEqual([
      expect.stringContaining('Repaired'),
      'Node sync cannot record Events. Forbidden',
    ]);
  });

  it('labels a new Node at once while the patches of many others keep failing', async () => {
    const servers = Array.from({ length: 21 }, (_, i) => worker(i + 1));
    const { join, kubernetes, clock, hasRole } = start(servers);
    const { patchNode } = kubernetes;
    kubernetes.patchNode = (node, patch) =>
      node.name === 'workers-21' ? patchNode(node, patch) : Promise.reject(new Error('Invalid'));
    for (const server of servers.slice(0, 20)) await join(server);
    await clock.advance(MINUTE);
    await join(worker(21));
    expect(hasRole(21)).toBe(true);
  });

  it('backs off when a webhook undoes its patches', async () => {
    const { join, kubernetes, clock, logs } = start([worker()]);
    kubernetes.patchNode = async (node) => ({ ...node });
    await join(worker());
    await clock.advance(MINUTE);
    expect(logs).toEqual([expect.stringContaining('webhook undoes')]);
  });
});

describe('when Kubernetes fails', () => {
  it.each([
    ['clusterUid', "read the cluster's UID"],
    ['patchNode', 'patch Nodes'],
  ])('%s is retried slowly and quietly, and recovers within seconds', async (method, activity) => {
    const { join, clock, kubernetes, logs, hasRole, sync, source } = start([worker()], {
      failing: { [method]: 'Forbidden' },
    });
    await join(worker());
    await clock.advance(9 * MINUTE);
    expect(kubernetes.calls[method]).toBeLessThan(60);
    expect(logs).toEqual(Array(2).fill(`Node sync cannot ${activity}. Forbidden`));

    delete kubernetes.failing[method];
    await clock.advance(16 * SECOND);
    kubernetes.edit('workers-1', {});
    await sync.uidKnown;
    expect([hasRole(), source.state.uid]).toEqual([true, 'uid-of-kube-system']);
    expect(logs.at(-1)).toBe(`Node sync can ${activity} again`);
  });

  it('catches up with the Nodes that came and went during an outage', async () => {
    const { join, clock, kubernetes, source, logs, hasRole } = start([worker(2)]);
    await join(worker());
    kubernetes.breakWatches('reset');
    kubernetes.remove('workers-1');
    await join(worker(2));
    kubernetes.mendWatches();
    source.put(worker());
    await clock.advance(MINUTE);
    expect([hasRole(2), kubernetes.calls.patchNode]).toEqual([true, 1]);
    expect(logs).toEqual([
      'Node sync cannot watch Nodes. reset',
      'Node sync can watch Nodes again',
    ]);
  });

  it('sends few patches a second while all are refused', async () => {
    const servers = Array.from({ length: 1000 }, (_, i) => worker(i + 1));
    const { kubernetes, clock } = start(servers, { failing: { patchNode: 'Forbidden' } });
    for (const server of servers) kubernetes.add(aNode(server));
    await clock.advance(MINUTE);
    expect(kubernetes.calls.patchNode / 60).toBeLessThan(65);
  });
});

describe('holds', () => {
  it('end and begin again with time alone', async () => {
    const { join, clock, isHeld } = start([paid()]);
    await join(paid());
    await clock.advance(46 * MINUTE);
    expect(isHeld()).toBe(true);
    await clock.advance(MINUTE);
    expect(isHeld()).toBe(false);
    await clock.advance(13 * MINUTE);
    expect(isHeld()).toBe(true);
  });

  it('are released each time that the pool is removed', async () => {
    const { join, clock, source, isHeld } = start([]);
    await join(paid());
    for (const isListed of [true, false, true, false]) {
      if (isListed) source.put(paid());
      else source.forget('workers-1');
      await clock.advance(0);
      expect(isHeld()).toBe(isListed);
    }
  });

  it('of a second installation in the same cluster are left alone', async () => {
    const { join, clock, kubernetes, isHeld } = start([paid()]);
    await join(paid());
    const other = start([], { kubernetes, owner: 'other' });
    await other.clock.advance(MINUTE);
    await other.clock.run(other.sync.stop());
    await clock.advance(MINUTE);
    expect([isHeld(), kubernetes.calls.patchNode]).toEqual([true, 1]);
  });

  it.each([
    ['released when the leader stops', true],
    ['kept when a standby stops', false],
  ])('are %s', async (_, active) => {
    const { join, clock, source, sync, isHeld } = start([paid()]);
    await join(paid());
    source.setActive(active);
    await clock.run(sync.stop());
    await clock.advance(MINUTE);
    expect(isHeld()).toBe(!active);
  });

  it('do not keep the process from stopping when Kubernetes hangs', async () => {
    const { join, clock, kubernetes, sync, logs } = start([paid()]);
    await join(paid());
    kubernetes.listNodes = (signal) => clock.sleep(HOUR, signal);
    const before = clock.now();
    await clock.run(sync.stop());
    expect(clock.now() - before).toBe(3 * SECOND);
    expect(logs).toEqual([expect.stringContaining('release-holds')]);
  });

  it('that cannot be released are named, with the cause', async () => {
    const kubernetes = createFakeKubernetes();
    kubernetes.add(
      aNode(paid(), { annotations: { [HOLD]: 'true', [HOLD_MARK]: 'prod until 2026' } }),
    );
    kubernetes.failing.patchNode = 'Forbidden';
    await expect(releaseHolds(kubernetes, {})).rejects.toThrow('workers-1: Forbidden');
  });
});
