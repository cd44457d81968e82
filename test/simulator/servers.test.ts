import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { createRig } from './rig.ts';

const history = async (call, id) =>
  (await call('GET', `/servers/${id}/actions`)).actions.map((a) => `${a.command} ${a.status}`);

describe("a server's life", () => {
  it('goes from initializing through starting to running in 17 seconds', async () => {
    const { clock, create, servers } = createRig();
    const { server, action, next_actions } = await create();
    expect(action.id).toBeGreaterThan(2 ** 32);
    expect(next_actions.map(({ command }) => command)).toEqual(['start_server']);
    const statuses = [];
    for (const step of [15, 1, 1]) {
      await clock.advance(step * SECOND);
      statuses.push(servers.get(server.id).status);
    }
    expect(statuses).toEqual(['initializing', 'starting', 'running']);
  });

  it("takes a snapshot's own time", async () => {
    const { clock, create, servers, project } = createRig();
    const { server } = await create({ image: project.addSnapshot({ createTime: 15 * MINUTE }).id });
    await clock.advance(14 * MINUTE);
    expect(servers.get(server.id).status).toBe('initializing');
    await clock.advance(MINUTE);
    expect(servers.get(server.id).status).toBe('running');
  });

  it('can be created stopped, attached to a subnet and powered on, one action at a time', async () => {
    const { clock, create, call, project } = createRig();
    const noIp = { enable_ipv4: false, enable_ipv6: false };
    const { id } = (await create({ start_after_create: false, public_net: noIp })).server;
    const powerOn = () => call('POST', `/servers/${id}/actions/poweron`);
    const attach = (ip_range) =>
      call('POST', `/servers/${id}/actions/attach_to_network`, {
        network: project.networks[0].id,
        ip_range,
      });

    expect((await attach('10.0.1.0/24')).error.code).toBe('locked');
    await clock.advance(MINUTE);
    expect((await powerOn()).error.code).toBe('invalid_input');
    expect((await attach('10.9.0.0/24')).error.code).toBe('no_subnet_available');
    await attach('10.0.1.0/24');
    expect((await powerOn()).error.code).toBe('locked');
    await clock.advance(SECOND);
    expect((await attach('10.0.1.0/24')).error.code).toBe('server_already_attached');
    await powerOn();
    await clock.advance(SECOND);

    const { server } = await call('GET', `/servers/${id}`);
    expect(server).toMatchObject({ status: 'running', public_net: { ipv4: null } });
    expect(server.private_net[0].ip).toMatch(/^10\.0\.1\./);
    expect(await history(call, id)).toEqual([
      'create_server success',
      'attach_to_network success',
      'start_server success',
    ]);
  });

  it('cannot be deleted while it is built or protected', async () => {
    const { clock, create, call, servers } = createRig();
    const { id } = (await create()).server;
    const remove = () => call('DELETE', `/servers/${id}`);
    expect(await remove()).toMatchObject({ status: 423, error: { code: 'locked' } });
    await clock.advance(MINUTE);
    servers.update(id, { protected: true });
    expect(await remove()).toMatchObject({ status: 423, error: { code: 'protected' } });
    servers.update(id, { protected: false });
    await remove();
    expect(servers.get(id).status).toBe('deleting');
    await clock.advance(SECOND);
    expect((await remove()).status).toBe(404);
  });

  it('frees its name, its group and its network when it goes', async () => {
    const { create, servers, project } = createRig();
    const group = project.addPlacementGroup('spread');
    const fields = { name: 'a', placement_group: group.id, networks: [project.networks[0].id] };
    servers.remove((await create(fields)).server.id);
    expect([...group.servers, ...project.networks[0].servers]).toEqual([]);
    expect((await create(fields)).status).toBe(201);
  });

  it('is billed for every started hour, stopped or not', async () => {
    const { clock, create, servers } = createRig();
    const { id } = (await create()).server;
    await create({ start_after_create: false });
    await clock.advance(HOUR + SECOND);
    servers.remove(id);
    await clock.advance(2 * HOUR);
    expect(servers.ledger().map(({ hours }) => hours)).toEqual([2, 4]);
  });

  it('keeps its user-data from the API, and has a root password only without a key', async () => {
    const { create, servers } = createRig();
    const reply = await create({ user_data: 'join-secret' });
    expect(servers.get(reply.server.id).userData).toBe('join-secret');
    expect(JSON.stringify(reply)).not.toContain('join-secret');
    expect(reply.root_password).toEqual(expect.any(String));
    expect((await create({ ssh_keys: ['admin'] })).root_password).toBeNull();
  });
});

describe('a failed action', () => {
  it.each([
    ['create_server', ['error', 'error', 'error']],
    ['attach_to_network', ['success', 'error', 'error']],
    ['start_server', ['success', 'success', 'error']],
  ])('%s leaves the server off, and fails what follows', async (command, statuses) => {
    const { clock, create, servers, project } = createRig();
    servers.failNextAction(command);
    const { id } = (await create({ networks: [project.networks[0].id] })).server;
    await clock.advance(MINUTE);
    expect(servers.get(id).status).toBe('off');
    expect(servers.get(id).actions.map(({ status }) => status)).toEqual(statuses);
  });

  it('can take the server with it, and is still there to be read', async () => {
    const { clock, create, call, servers } = createRig();
    servers.failNextAction('create_server', { code: 'placement_error', vanish: true });
    const { action } = await create();
    await clock.advance(MINUTE);
    expect(servers.all()).toEqual([]);
    expect((await call('GET', `/actions?id=${action.id}`)).actions[0].error.code).toBe(
      'placement_error',
    );
  });

  it('delete_server leaves the server as it was', async () => {
    const { clock, call, servers } = createRig();
    const { id } = servers.add();
    servers.actionFault = () => ({});
    await call('DELETE', `/servers/${id}`);
    await clock.advance(MINUTE);
    expect(servers.get(id).status).toBe('running');
    expect(await history(call, id)).toEqual(['delete_server error']);
  });
});
