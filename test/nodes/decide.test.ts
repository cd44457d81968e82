import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decide, decideRelease } from '../../src/nodes/decide.ts';
import { mergePatchOf, readNode } from '../../src/kubernetes/node.ts';
import { STARTUP_TAINT, TAINT_EFFECTS, taintIdentity } from '../../src/pools/taints.ts';
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import { HOLD_MARK, HOLD, aNode, aServer, mergePatch } from '../support/fake-kubernetes.ts';

const { createdAt } = aServer();
const ROLE = 'node-role.kubernetes.io/worker';
const keepPaidHour = { unneededTime: 10 * MINUTE };

/** The Node after one round, with what was decided. */
function sync(node, server, age = 0) {
  const decision = decide(readNode(node), server, 'prod', createdAt + age);
  const after = decision ? mergePatch(node, mergePatchOf(readNode(node), decision.patch)) : node;
  return { ...after, ...decision, node: after };
}
const labelled = (node, labels) => mergePatch(node, { metadata: { labels } });
const annotated = (node, annotations) => mergePatch(node, { metadata: { annotations } });

describe('a Node seen for the first time', () => {
  const db = { key: 'dedicated', value: 'db', effect: 'NoSchedule' };

  it('gets restricted labels and loses the startup taint in one patch, which is no repair', () => {
    const server = aServer({ labels: { tier: 'a', [ROLE]: '' }, taints: [db] });
    const node = aNode(server, { labels: { tier: 'a' }, taints: [db, STARTUP_TAINT] });
    const { patch, repair } = sync(node, server);
    expect(patch).toMatchObject({ labels: { [ROLE]: '' }, taints: [db] });
    expect(repair).toBeUndefined();
  });

  it('loses the startup taint even when nothing is known of its launch', () => {
    const server = aServer();
    expect(sync(aNode(server, { taints: [STARTUP_TAINT] }), server).spec.taints).toEqual([]);
  });

  it('is repaired, and the Event names each thing that was missing or different', () => {
    const server = aServer({ labels: { tier: 'a', valueless: '' }, taints: [db] });
    const node = aNode(server, { labels: { tier: 'b' }, taints: [{ ...db, value: 'web' }] });
    const { metadata, spec, repair } = sync(node, server);
    expect(metadata.labels).toEqual({ tier: 'a', valueless: '' });
    expect(spec.taints).toEqual([db]);
    expect(repair.message).toContain(
      'label tier=a, label valueless=, taint dedicated=db:NoSchedule',
    );
  });

  it('needs no repair for a valueless taint, whose value the API server leaves out', () => {
    const server = aServer({ taints: [{ ...db, value: '' }] });
    const { patch, repair } = sync(
      aNode(server, { taints: [{ ...db, value: undefined }] }),
      server,
    );
    expect([patch.taints, repair]).toEqual([undefined, undefined]);
  });

  it('gets NoSchedule in place of a missing NoExecute taint, and the Event says so', () => {
    const server = aServer({ taints: [{ ...db, effect: 'NoExecute' }] });
    const { spec, repair } = sync(aNode(server), server);
    expect(spec.taints).toEqual([db]);
    expect(repair.message).toMatch(/NoExecute would evict running pods.*replace=true/);
  });

  it('gets what its kubelet was not sent as declared, which is no repair', () => {
    const unsent = { labels: { tier: 'a' }, taints: [{ ...db, effect: 'NoExecute' }] };
    const server = aServer({ launched: { ...unsent, unsent } });
    const { metadata, spec, repair } = sync(aNode(server), server);
    expect({ labels: metadata.labels, taints: spec.taints }).toEqual(unsent);
    expect(repair).toBeUndefined();
  });

  it("gets the pool's label even after it has been checked, as by an earlier release", () => {
    const server = aServer({ labels: { 'hcloud/node-group': 'workers', tier: 'a' } });
    const node = aNode(server, { annotations: { 'hcloud-pools/checked': 'true' } });
    expect(sync(node, server).metadata.labels).toEqual({ 'hcloud/node-group': 'workers' });
  });

  it("keeps a person's later edits to its labels and taints", () => {
    const server = aServer({ labels: { tier: 'a', [ROLE]: '' }, taints: [db] });
    const edited = mergePatch(sync(aNode(server), server).node, {
      metadata: { labels: { tier: 'b', [ROLE]: null } },
      spec: { taints: [] },
    });
    expect(sync(edited, server).patch).toBeUndefined();
  });
});

describe('imported labels', () => {
  const importing = (importedLabels, labels = {}) => aServer({ importedLabels, labels });
  const first = importing({ 'x.io/a': '1', 'x.io/b': '' });
  const imported = sync(aNode(first), first).node;

  it('are added, changed and removed as on the server', () => {
    expect(imported.metadata.labels).toEqual({ 'x.io/a': '1', 'x.io/b': '' });
    const { metadata } = sync(imported, importing({ 'x.io/a': '2', 'x.io/c': '3' }));
    expect(metadata.labels).toEqual({ 'x.io/a': '2', 'x.io/c': '3' });
  });

  it("become a person's when that person changes them", () => {
    const changed = sync(labelled(imported, { 'x.io/a': 'mine' }), first).node;
    expect(sync(changed, importing({})).metadata.labels).toEqual({ 'x.io/a': 'mine' });
  });

  it('do not take over an equal label that was there before', () => {
    const node = sync(aNode(first, { labels: { 'x.io/a': '1' } }), first).node;
    expect(sync(node, importing({})).metadata.labels).toEqual({ 'x.io/a': '1' });
  });

  it("never stand in for the pool's or the platform's, even where the Node lacks them", () => {
    const server = importing(
      { 'x.io/a': 'edited', 'hcloud/node-group': 'other', 'csi.hetzner.cloud/location': 'mars' },
      { 'x.io/a': 'declared' },
    );
    expect(sync(aNode(server), server).metadata.labels).toEqual({ 'x.io/a': 'declared' });
  });

  it('leave out what Kubernetes would refuse', () => {
    const server = importing({ 'X_y.io/a': '1', 'x.io/ok': '1', constructor: '1' });
    expect(sync(aNode(server), server).metadata.labels).toEqual({
      'x.io/ok': '1',
      constructor: '1',
    });
  });
});

it('sets, changes and removes the outdated label', () => {
  let node = aNode(aServer());
  for (const outdated of ['image', 'shape', undefined, 'user-data']) {
    node = sync(node, aServer({ outdated })).node;
    expect(node.metadata.labels['hcloud-pools/outdated']).toBe(outdated);
  }
});

describe('keepPaidHour', () => {
  const server = aServer({ keepPaidHour });
  const held = sync(aNode(server), server).node;
  const holdOf = (node) => node.metadata.annotations[HOLD];

  it('holds until 13 minutes before each paid hour ends, and again once the next has begun', () => {
    let node = aNode(server);
    const holds = [-1, 20, 46.9, 47, 59.9, 60, 106.9, 107].map((minute) => {
      node = sync(node, server, minute * MINUTE).node;
      return holdOf(node) === 'true';
    });
    expect(holds).toEqual([true, true, true, false, false, true, true, false]);
  });

  it('releases earlier for a longer unneeded time, and never holds when that fills the hour', () => {
    const after = (minutes) => aServer({ keepPaidHour: { unneededTime: minutes * MINUTE } });
    expect(holdOf(sync(held, after(30), 26 * MINUTE))).toBe('true');
    expect(holdOf(sync(held, after(30), 27 * MINUTE))).toBeUndefined();
    expect(holdOf(sync(held, after(57), HOUR))).toBeUndefined();
  });

  it.each([
    ['the option is switched off', {}, { keepPaidHour: undefined }],
    ['its server is outdated', {}, { outdated: 'image' }],
    ['it is cordoned', { spec: { unschedulable: true } }, {}],
    ['it is not ready', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }, {}],
    ['it is being removed', { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler' }] } }, {}],
  ])('releases a Node, mark and all, when %s', (_, nodeChange, serverChange) => {
    const { metadata } = sync(mergePatch(held, nodeChange), { ...server, ...serverChange });
    expect(Object.keys(metadata.annotations)).toEqual(['hcloud-pools/checked']);
  });

  it.each([
    ['set first', annotated(aNode(server), { [HOLD]: 'true' }), 'true'],
    ['set to false first', annotated(aNode(server), { [HOLD]: 'false' }), 'false'],
    ['changed while we held it', annotated(held, { [HOLD]: 'false' }), 'false'],
    ['took over by removing our mark', annotated(held, { [HOLD_MARK]: null }), 'true'],
  ])('never touches an annotation that a person %s', (_, node, value) => {
    for (const minute of [1, 50, 61, 110]) {
      node = sync(node, server, minute * MINUTE).node;
      expect(holdOf(node)).toBe(value);
      expect(decideRelease(readNode(node))).toBeUndefined();
    }
  });

  it('does not put back a hold that a person removed, until the next hour', () => {
    const freed = annotated(held, { [HOLD]: null });
    expect(sync(freed, server, 20 * MINUTE).patch).toBeUndefined();
    expect(holdOf(sync(freed, server, HOUR))).toBe('true');
  });

  it('still releases a hold whose time is unreadable', () => {
    const { patch } = decideRelease(readNode(annotated(held, { [HOLD_MARK]: 'prod until soon' })));
    expect(patch.annotations).toEqual({ [HOLD]: null, [HOLD_MARK]: null });
  });
});

it('writes the marks that earlier releases wrote', () => {
  const importedLabels = { 'x.io/b': '', 'x.io/a': '1' };
  const server = aServer({ importedLabels, keepPaidHour });
  expect(sync(aNode(server), server).metadata.annotations).toEqual({
    'hcloud-pools/checked': 'true',
    'hcloud-pools/imported-labels': 'x.io/a=1,x.io/b=',
    'hcloud-pools/hold': 'prod until 2027-01-01T00:47:00.000Z',
    'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
  });
});

describe('for any Node and any history of its server', () => {
  const value = fc.constantFrom('', 'a', 'b');
  const labelsOf = (...keys) => fc.dictionary(fc.constantFrom(...keys), value);
  const labels = labelsOf('tier', ROLE, 'x.io/a', 'x.io/b');
  const taints = fc.uniqueArray(
    fc.record({ key: fc.constantFrom('p', 'q'), value, effect: fc.constantFrom(...TAINT_EFFECTS) }),
    { selector: taintIdentity },
  );
  const maybe = (...values) => fc.constantFrom(undefined, ...values);
  const scenario = fc.record({
    launched: fc.record({ labels, taints }),
    registered: fc.record({ labels, taints, starting: fc.boolean(), pin: maybe('true', 'false') }),
    steps: fc.array(
      fc.record({
        importedLabels: labelsOf('x.io/a', 'x.io/b', 'x.io/c'),
        outdated: maybe('shape', 'image'),
        keepPaidHour: maybe(keepPaidHour),
        age: fc.nat(3 * HOUR),
      }),
      { minLength: 1, maxLength: 5 },
    ),
  });
  const evicting = (list) => list.filter(({ effect }) => effect === 'NoExecute');

  it('one patch settles it, evicts nothing, and takes away only what we added', async () => {
    const property = fc.property(scenario, ({ launched, registered, steps }) => {
      let node = aNode(aServer(), {
        labels: registered.labels,
        taints: [...registered.taints, ...(registered.starting ? [STARTUP_TAINT] : [])],
        annotations: registered.pin ? { [HOLD]: registered.pin } : {},
      });
      for (const { age, ...state } of steps) {
        const server = aServer({ launched, ...state });
        node = sync(node, server, age).node;
        expect(sync(node, server, age).patch).toBeUndefined();
        expect(node.metadata.labels).toEqual({
          ...server.importedLabels,
          ...registered.labels,
          ...launched.labels,
          'hcloud-pools/outdated': server.outdated,
        });
        const identities = node.spec.taints.map(taintIdentity);
        const harmless = launched.taints.filter(({ effect }) => effect !== 'NoExecute');
        expect(new Set(identities).size).toBe(identities.length);
        expect(identities).toEqual(expect.arrayContaining(registered.taints.map(taintIdentity)));
        expect(node.spec.taints).toEqual(expect.arrayContaining(harmless));
        expect(node.spec.taints).not.toContainEqual(STARTUP_TAINT);
        expect(evicting(node.spec.taints)).toEqual(evicting(registered.taints));
      }
      const { annotations } = sync(node, aServer({ launched })).metadata;
      expect(annotations).toEqual({ 'hcloud-pools/checked': 'true', [HOLD]: registered.pin });
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
