import { expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';
import { startServing } from '../../support/serving.ts';

const WEB = { network: 'k8s', image: 'os=talos', firewalls: ['nodes'] };
const addSnapshot = ({ project }, fields) =>
  project.addSnapshot({ labels: { os: 'talos' }, ...fields });
const start = () => startServing({ web: WEB }, addSnapshot);

it.each([
  [
    'a subnet',
    { subnet: '10.0.9.0/24' },
    ({ project }) => project.networks[0].subnets.push({ range: '10.0.9.0/24', zone: 'eu-central' }),
  ],
  ['an arm snapshot', { serverType: 'cax11' }, (s) => addSnapshot(s, { architecture: 'arm' })],
  ['a key', { sshKeys: ['new'] }, ({ project }) => project.addSshKey('new')],
])('%s that was just made serves a pool that is then added', async (_, pool, create) => {
  const serving = await start();
  create(serving);
  serving.edit({ web: WEB, added: { ...WEB, ...pool } });
  await serving.loopUntil('the pool', async () => (await serving.openGroups()).includes('added'));
  await serving.increase('added');
  await serving.loopUntil('its server', () => serving.names().length === 1);
  expect(serving.provider.logs()).not.toContain('cannot grow');
});

it.each([
  ['key', 'sshKeys', ({ project }) => project.addSshKey('admin')],
  ['firewall', 'firewalls', ({ project }) => project.addFirewall('nodes')],
  ['network', 'networks', ({ project }) => project.addNetwork('k8s')],
  ['snapshot', 'images', addSnapshot],
])('a %s that was replaced fails no scale-up', async (_, list, create) => {
  const serving = await start();
  serving.project[list].pop();
  create(serving);
  await serving.increase('web');
  await serving.loopUntil('a server', () => serving.names().length === 1);
  expect(serving.simulator.count('POST /servers')).toBe(2);
  expect(serving.provider.logs()).not.toContain('No server');
});

it('Node sync hears within 5 minutes that a new snapshot has outdated a Node', async () => {
  const rig = await startRig([{ image: { amd64: 'os=talos' } }], { prepare: addSnapshot });
  const [server] = await rig.grow('workers', 1);
  await rig.idle(3.5 * MINUTE);
  addSnapshot(rig.simulator);
  let outdated;
  rig.provider.nodeSource().onChange(() => (outdated = rig.serverOf(nodeOf(server)).outdated));
  await rig.idle(4.5 * MINUTE);
  expect(outdated).toBe('image');
});
