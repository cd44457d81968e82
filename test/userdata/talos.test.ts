import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { registrationIn, talosKubelet } from '../support/read-user-data.ts';
import { describePool, render } from './pool.ts';
import { talosDocuments, talosModule } from './shapes.ts';

describe('a Talos config', () => {
  it.each([
    ['machine.kubelet', talosModule],
    ['a KubeletConfig document', talosDocuments],
    ['CRLF', talosModule.replaceAll('\n', '\r\n')],
  ])("with %s keeps the user's settings where the pool declares none", (_, config) => {
    const rendered = render('talos', config);
    const { labels, taints, settings } = describePool('talos').registration;
    expect(registrationIn(rendered)).toEqual({
      labels: { own: 'label', ...labels },
      taints: [{ key: 'own', value: 'taint', effect: 'NoExecute' }, ...taints],
      settings: {
        maxPods: 50,
        kubeReserved: { cpu: '150m', memory: '400Mi' },
        systemReserved: {},
        evictionHard: { ...settings.evictionHard, 'memory.available': '500Mi' },
      },
    });
    expect(talosKubelet(rendered).flags['cloud-provider']).toBe('external');
  });

  it('is the same, byte for byte, around the edits', () => {
    const rendered = render('talos', talosModule);
    const upTo = (text) => text.slice(0, text.indexOf('node-labels') - 1);
    const from = (text) => text.slice(text.indexOf('    files:'));
    expect(upTo(rendered).trimEnd()).toBe(upTo(talosModule).trimEnd());
    expect(from(rendered)).toBe(from(talosModule));
  });

  it("has the pool's value in the labels that Talos applies after registration", () => {
    const documents = (config) => parseAllDocuments(render('talos', config)).map((d) => d.toJS());
    expect(documents(talosModule)[0].machine.nodeLabels).toEqual({ tier: 'db' });
    expect(documents(talosDocuments)[1].labels).toEqual({ tier: 'db' });
  });

  it('gets no machine.kubelet beside a KubeletConfig document', () => {
    expect(
      parseAllDocuments(render('talos', talosDocuments))[0].hasIn(['machine', 'kubelet']),
    ).toBe(false);
  });

  it("keeps Talos' own system reservations beside a declared one", () => {
    const kubelet = { kubeReserved: {}, systemReserved: { memory: '1Gi' }, evictionHard: {} };
    expect(
      registrationIn(render('talos', talosModule, { kubelet })).settings.systemReserved,
    ).toEqual({
      cpu: '50m',
      memory: '1Gi',
      'ephemeral-storage': '256Mi',
      pid: '100',
    });
  });

  it.each([
    'machine:\n  kubelet:\n  type: worker',
    'machine:\n  kubelet: # none\n  type: worker',
    'machine:\n  type: worker\n  kubelet: {}',
    'machine:\n  kubelet:\n    extraArgs: null\n    extraConfig:\n      registerWithTaints: []\n  type: worker',
    'machine:\n  kubelet:\n    extraArgs:\n      node-labels: >-\n        tier=old\n    # note\n  type: worker',
    '---\n"machine":\n  "type": "worker"\n---\n',
    'machine:\n  &key type: worker',
    'machine: { type: worker, kubelet: { extraArgs: {}, }, }',
    '{"version":"v1alpha1","machine":{"type":"worker"}}',
  ])('is edited in any YAML style: %j', (config) => {
    const rendered = render('talos', config);
    const { labels, taints, settings } = describePool('talos').registration;
    expect(registrationIn(rendered)).toEqual({ labels, taints, settings });
    expect(parse(rendered.replace(/---\n$/, '')).machine.type).toBe('worker');
  });
});
