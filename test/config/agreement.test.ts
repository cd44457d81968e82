import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { allocatableOf } from '../../src/pools/capacity.ts';
import { effectiveSettings } from '../../src/pools/kubelet.ts';
import { BOOTSTRAPS } from '../../src/pools/pool.ts';
import { STARTUP_TAINT, TAINT_EFFECTS, formatTaint } from '../../src/pools/taints.ts';
import { platformLabels, templateOf } from '../../src/pools/template.ts';
import { registrationIn } from '../support/read-user-data.ts';
import { USER_DATA, write } from './support.ts';

const MACHINE = { name: 'cx33', architecture: 'amd64', cores: 4, memoryGb: 8, diskGb: 80 };
const TALOS = 'version: v1alpha1\nmachine:\n  type: worker\n  token: a.b\ncluster:\n  id: c\n';
const RESTRICTED = ['node-role.kubernetes.io/', 'node-restriction.kubernetes.io/'];

const word = fc.oneof(
  fc.constantFrom('2', '1.10', '010', '1e3', '0x1F', 'true', 'no', 'constructor', 'x'.repeat(62)),
  fc
    .stringMatching(/^[a-zA-Z0-9]([\w.-]{0,8}[a-zA-Z0-9])?$/)
    .filter((text) => !/^null$/i.test(text)),
);
const value = fc.oneof(fc.constant(''), word);
const prefix = fc.constantFrom('', 'abc.io/', 'node.kubernetes.io/', ...RESTRICTED);
// Few names, so that a pool's keys often meet those of the defaults.
const keyEnding = (end) =>
  fc.tuple(prefix, fc.oneof(fc.constantFrom('a', 'b'), word)).map((parts) => parts.join('') + end);

const entries = (key, item) =>
  fc.uniqueArray(fc.tuple(key, fc.option(item, { freq: 5 })), {
    maxLength: 4,
    selector: ([k]) => k,
  });
const amounts = (key, ...choices) => entries(fc.constantFrom(...key), fc.constantFrom(...choices));

// Each kind of label ends in its own digit, since two values for one key are not valid.
const layer = fc.record({
  asList: fc.boolean(),
  labels: entries(keyEnding('0'), value),
  serverLabels: entries(keyEnding('1'), value),
  nodeLabels: entries(keyEnding('2'), value),
  taints: entries(
    fc.tuple(keyEnding(''), fc.constantFrom(...TAINT_EFFECTS)).map((parts) => parts.join(':')),
    value,
  ),
  maxPods: fc.option(fc.integer({ min: 10, max: 250 })),
  kubeReserved: amounts(['memory', 'ephemeral-storage'], '300Mi', '1.5Gi', '1e9'),
  systemReserved: amounts(['cpu'], '100m', '0.5', '1'),
  evictionHard: amounts(['memory.available', 'nodefs.available'], '200Mi', '7.5%'),
});

/** As a person types it: nothing is quoted that need not be. */
function yamlOf(layer) {
  const map = (pairs) => `{${pairs.map(([k, v]) => `${k}: ${v === '' ? "''" : v}`).join(', ')}}`;
  const list = (pairs, format) =>
    `[${pairs.map(([k, v]) => (v === null ? `{${k}: null}` : format(k, v))).join(', ')}]`;
  const labels = (pairs) =>
    layer.asList ? list(pairs, (k, v) => (v ? `${k}=${v}` : k)) : map(pairs);
  const taints = list(layer.taints, (identity, v) =>
    layer.asList
      ? taintText(identity, v)
      : map([
          ['key', identity.split(':')[0]],
          ['value', v],
          ['effect', identity.split(':')[1]],
        ]),
  );
  const kubelet = ['kubeReserved', 'systemReserved', 'evictionHard'].map((k) => [k, map(layer[k])]);
  return map([
    ...['labels', 'serverLabels', 'nodeLabels'].map((key) => [key, labels(layer[key])]),
    ['taints', taints],
    ['kubelet', map([...kubelet, ['maxPods', layer.maxPods]])],
  ]);
}

const taintText = (identity, v) => identity.replace(':', v ? `=${v}:` : ':');
const keep = (labels, test) => Object.fromEntries(Object.entries(labels).filter(test));
const isRestricted = ([key]) => RESTRICTED.some((start) => key.startsWith(start));

test.each(BOOTSTRAPS)(
  'for any %s config, server, template and kubelet agree with it',
  async (bootstrap) => {
    const property = fc.property(word, layer, layer, (name, defaults, own) => {
      const yaml = `cluster: prod
x-required: &required {max: 1, serverType: cx33, location: fsn1, image: i, bootstrap: ${bootstrap}, userDataFile: join.yaml}
defaults: {<<: [*required, ${yamlOf(defaults)}]}
pools:
  ${name}: ${yamlOf(own)}
`;
      const file = write(yaml, { 'join.yaml': bootstrap === 'talos' ? TALOS : USER_DATA });
      const [{ description, userData }] = loadPlan(file).pools;
      const template = templateOf(description, MACHINE, 'fsn1');
      const kubelet = registrationIn(userData);

      const declared = (key) =>
        keep(Object.fromEntries([...defaults[key], ...own[key]]), ([, v]) => v !== null);
      const everywhere = { ...declared('labels'), 'hcloud/node-group': name };
      const onNode = { ...everywhere, ...declared('nodeLabels') };
      expect(description.serverLabels).toEqual({
        ...everywhere,
        ...declared('serverLabels'),
        'hcloud-pools/cluster': 'prod',
      });
      expect(template.labels).toEqual({
        ...onNode,
        ...platformLabels(template.name, MACHINE, 'fsn1', true),
      });
      expect(kubelet.labels).toEqual(keep(onNode, (label) => !isRestricted(label)));
      expect(description.restrictedLabels).toEqual(keep(onNode, isRestricted));

      const taints = Object.entries(declared('taints')).map(([identity, v]) =>
        taintText(identity, v),
      );
      const startup = Object.entries(onNode).some(isRestricted) ? [formatTaint(STARTUP_TAINT)] : [];
      expect(template.taints.map(formatTaint).sort()).toEqual(taints.sort());
      expect(kubelet.taints.map(formatTaint).sort()).toEqual([...taints, ...startup].sort());

      for (const map of ['kubeReserved', 'systemReserved', 'evictionHard']) {
        expect(kubelet.settings[map]).toMatchObject(declared(map));
      }
      const running = effectiveSettings(bootstrap, kubelet.settings);
      expect(template.capacity.pods).toBe(own.maxPods ?? 110);
      expect(running.maxPods).toBe(template.capacity.pods);
      expect(allocatableOf(template.capacity, running)).toEqual(template.allocatable);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  },
);
