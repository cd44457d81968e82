import { describe, expect, it } from 'vitest';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const script = (line) => ({ userData: Buffer.from(`#!/bin/sh\n${line}\n`) });
const K10 = (hash, secret) => `K3S_TOKEN="K10${hash.repeat(64)}::server:${secret}" sh -s agent`;
const KUBEADM = (token, host = 'cp') => `kubeadm join ${host}:6443 --token ${token}`;
const [OLD, NEW] = ['abcdef.0123456789abcdef', 'zyxwvu.fedcba9876543210'];

async function reasonAfter(before, after, changeServer = (server) => server) {
  const rig = await startRig([before], { prepare: ({ project }) => project.addNetwork('other') });
  const [server] = await rig.grow('workers', 1);
  changeServer(server);
  await rig.edit([after]);
  await rig.start();
  return rig.serverOf(nodeOf(server)).outdated;
}

/** As the first release made it. */
function inFormat1({ labels }) {
  delete labels['hcloud-pools/masked-user-data'];
  delete labels['hcloud-pools/networking'];
}

describe('an edit of the user-data', () => {
  it.each([
    [undefined, KUBEADM(OLD), KUBEADM(NEW)],
    [undefined, K10('a', 'one'), K10('a', 'another')],
    ['user-data', KUBEADM(OLD), KUBEADM(NEW, 'other')],
    ['user-data', K10('a', 'one'), K10('b', 'one')],
    ['user-data', `curl ${OLD}.example.com`, `curl ${NEW}.example.com`],
  ])('outdates by %s: %s → %s', async (reason, before, after) => {
    expect(await reasonAfter(script(before), script(after))).toBe(reason);
  });

  it('outdates a server of format 1 even for a token', async () => {
    expect(await reasonAfter(script(KUBEADM(OLD)), script(KUBEADM(NEW)), inFormat1)).toBe(
      'user-data',
    );
  });
});

describe.each([
  ['of today', undefined],
  ['of format 1', inFormat1],
])('a server %s', (_, changeServer) => {
  const [K8S, SUBNET] = [{ network: 'k8s' }, { network: 'k8s', subnet: '10.0.1.0/24' }];

  it.each([
    [{}, K8S],
    [K8S, { network: 'other' }],
    [K8S, SUBNET],
    [SUBNET, K8S],
    [{}, { publicIPv4: false }],
    [{ publicIPv6: false }, {}],
  ])('is outdated by a change from %o to %o', async (before, after) => {
    expect(await reasonAfter(before, after, changeServer)).toBe('network');
  });

  it.each([{}, K8S, { ...SUBNET, publicIPv4: false }])('is current under %o', async (pool) => {
    expect(await reasonAfter(pool, pool, changeServer)).toBeUndefined();
  });
});

it('a server is outdated when its network is removed from the pool', async () => {
  expect(await reasonAfter({ network: 'k8s' }, {})).toBe('network');
});
