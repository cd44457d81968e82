import { expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import { createRig } from './rig.ts';

it('a server can stay initializing for ever, locked or not', async () => {
  const { clock, create, call, project, servers } = createRig();
  servers.failNextAction('create_server', { hang: true });
  const { id } = (await create({ networks: [project.networks[0].id] })).server;
  await clock.advance(100 * HOUR);
  expect((await call('GET', `/servers/${id}`)).server.status).toBe('initializing');
  expect((await call('DELETE', `/servers/${id}`)).error.code).toBe('locked');
  servers.update(id, { locked: false });
  await call('DELETE', `/servers/${id}`);
  await clock.advance(MINUTE);
  expect(servers.all()).toEqual([]);
});

it('a running server can stay locked, or outlive every delete', async () => {
  const { clock, call, servers } = createRig();
  const { id } = servers.update(servers.add().id, { locked: true });
  expect((await call('DELETE', `/servers/${id}`)).status).toBe(423);
  servers.update(id, { locked: undefined });
  servers.actionFault = (command) => (command === 'delete_server' ? {} : undefined);
  expect((await call('DELETE', `/servers/${id}`)).status).toBe(200);
  await clock.advance(MINUTE);
  expect(servers.get(id).status).toBe('running');
});

it.each([
  ['empty', 0, 0],
  ['short', 2, 3],
])('a listing can be %s', async (listing, length, total) => {
  const { call, servers, simulator } = createRig();
  for (let i = 0; i < 3; i++) servers.add();
  simulator.faults.failNext('GET /servers', { listing });
  const reply = await call('GET', '/servers');
  expect([reply.servers.length, reply.meta.pagination.total_entries]).toEqual([length, total]);
});

it("another project's token sees none of the servers", async () => {
  const { call, servers, simulator } = createRig({ token: 'token' });
  const { id } = servers.add();
  const theirs = simulator.addProject('other').servers.add();
  expect((await call('GET', '/servers', undefined, 'other')).servers).toMatchObject([
    { id: theirs.id },
  ]);
  expect((await call('GET', `/servers/${id}`, undefined, 'other')).status).toBe(404);
});
