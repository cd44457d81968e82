import { expect, it } from 'vitest';
import { userDataNotes, userDataWarnings } from '../../src/operations/check/user-data-advice.ts';
import { readOwnRegistration } from '../../src/userdata/render.ts';
import { plan } from './pool.ts';
import * as shapes from './shapes.ts';

const readScript = (text) => readOwnRegistration(Buffer.from(`#!/bin/sh\n${text}\n`));

it.each([
  'k3s agent --node-label a=1 --node-label="b.io/c=" \\\n --node-taint \\\n d=e:NoSchedule',
  "INSTALL_K3S_EXEC='agent --node-label=a=1,b.io/c= --node-taint=d=e:NoSchedule' sh -",
  'node-label:\n  - "a=1" # why\n\n  - b.io/c=\nnode-taint+:\n- d=e:NoSchedule\ntls-san:\n- x=y',
  'node-label: [a=1,\n  "b.io/c="]\nnode-taint: d=e:NoSchedule',
  'echo \'{"node-label":["a=1","b.io/c="],"node-taint":["d=e:NoSchedule"]}\'',
  String.raw`printf 'node-label:\n- a=1\n- b.io/c=\nnode-taint:\n- d=e:NoSchedule\n' >config.yaml`,
  'KUBELET_EXTRA_ARGS="--node-labels=a=1,b.io/c= --register-with-taints=d=e:NoSchedule"',
  'if a; then\n  if b; then c; fi\nfi\nk3s --node-label a=1,b.io/c= --node-taint d=e:NoSchedule',
  'if curl -o i get.k3s.io; then\n sh i --node-label a=1,b.io/c= --node-taint d=e:NoSchedule\nelse\n k3s --node-label x=y\nfi',
])('labels and taints are read from %j', (text) => {
  expect(readScript(text)).toEqual({
    labels: { a: '1', 'b.io/c': '' },
    taints: [{ key: 'd', value: 'e', effect: 'NoSchedule' }],
  });
});

const createKubeadmScript = (taints, kind = 'JoinConfiguration') =>
  `cat >join.yaml <<EOF\nkind: ${kind}\nnodeRegistration:\n  name: {{ name }}\n  taints:${taints}\n  criSocket: a\nEOF`;

it.each([
  '\n  - key: a\n    value: "1"\n    effect: NoSchedule\n\n  - effect: NoExecute\n    key: b.io/c',
  '\n    - {key: a, value: 1, effect: NoSchedule} # why\n    - key: b.io/c\n      value:\n      effect: NoExecute',
  ' [{key: a, value: "1", effect: NoSchedule},\n    {key: b.io/c, effect: NoExecute}\n  ]',
])("kubeadm's nodeRegistration.taints are read from %j", (taints) => {
  expect(readScript(createKubeadmScript(taints)).taints).toEqual([
    { key: 'a', value: '1', effect: 'NoSchedule' },
    { key: 'b.io/c', value: '', effect: 'NoExecute' },
  ]);
});

it.each([
  createKubeadmScript(' []'),
  createKubeadmScript(' $TAINTS'),
  createKubeadmScript('\n  - key: a\n    value: $ROLE\n    effect: NoSchedule'),
  createKubeadmScript(' [{key: a, effect: NoSchedule'),
  createKubeadmScript(' [{key: a, effect: NoSchedule}]', 'InitConfiguration'),
  `if [ $GPU ]; then\n${createKubeadmScript(' [{key: a, effect: NoSchedule}]')}\nfi`,
  '# --node-label a=1',
  '--node-label a=$A --node-label b=x-${B} --node-label c=$(hostname) --node-taint "$TAINT"',
  '--node-label a=1 --node-label a=2',
  'if [ $ROLE = server ]; then\n  if a; then b; fi\n  k3s --node-taint a=b:NoExecute\nfi',
  'case $ROLE in\n  server) k3s --node-taint a=b:NoExecute ;;\nesac',
  'node-label: [zone=NODE_ZONE]\nsed -i "s/NODE_ZONE/$zone/" config.yaml',
  'node-label: []\nnode-taint:\nkubelet-arg:\n- a=b',
  'echo the node-label a=1 is gone',
])('nothing is read from %j', (text) => {
  expect(readScript(text)).toEqual({ labels: {}, taints: [] });
});

it.each([
  ['k3s', shapes.kubeHetzner],
  ['k3s', shapes.hetznerK3s('')],
  ['talos', shapes.talosModule],
])('check names what the user-data sets and the pool lacks (%s, %#)', (bootstrap, userData) => {
  const poolPlan = plan(bootstrap, userData);
  expect({ notes: userDataNotes(poolPlan), warnings: userDataWarnings(poolPlan) }).toEqual({
    notes: [expect.stringContaining('labels that the template lacks: own=label. ')],
    warnings: [expect.stringContaining('taints that the template lacks: own=taint:NoExecute. ')],
  });
});

it("check names no startup taint, and none of the platform's labels", () => {
  const flags =
    '--node-taint node.cilium.io/agent-not-ready:NoExecute --node-label kubernetes.io/os=linux';
  expect(plan('k3s', `#!/bin/sh\nk3s agent ${flags}`).undeclared).toEqual({
    labels: {},
    taints: [],
  });
});
