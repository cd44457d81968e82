import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { createRig } from './rig.ts';

async function createRunningServer(fields = {}) {
  const rig = createRig();
  const { id } = (await rig.create({ user_data: 'old', ...fields })).server;
  await rig.clock.advance(MINUTE);
  const events = [];
  for (const name of ['rebuildStarted', 'rebuilt']) {
    rig.servers.events.on(name, (server) => events.push(`${name} ${server.userData}`));
  }
  const rebuild = (body = {}) =>
    rig.call('POST', `/servers/${id}/actions/rebuild`, { image: 'debian-13', ...body });
  const getServer = async () => (await rig.call('GET', `/servers/${id}`)).server;
  return { ...rig, id, events, rebuild, getServer };
}

describe('a rebuild', () => {
  it('changes only the image and the user-data, and needs no stock or quota', async () => {
    const { clock, project, servers, id, events, rebuild, getServer } = await createRunningServer();
    project.setStock('cx23', 'fsn1', { remaining: 0 });
    servers.quota = 1;
    const before = await getServer();
    const expectedBootTime = clock.now() + 17 * SECOND;
    expect(await rebuild({ user_data: 'new' })).toMatchObject({
      status: 201,
      action: { command: 'rebuild_server', status: 'running' },
    });
    expect(await getServer()).toMatchObject({ status: 'rebuilding', locked: true });
    expect(servers.get(id).booted).toBeUndefined();
    expect(events).toEqual(['rebuildStarted old']);
    await clock.advance(MINUTE);
    expect(await getServer()).toEqual({
      ...before,
      image: expect.objectContaining({ name: 'debian-13' }),
    });
    expect(servers.get(id)).toMatchObject({ booted: expectedBootTime, rebuildCount: 1 });
    expect(events).toEqual(['rebuildStarted old', 'rebuilt new']);
  });

  it('reuses the previous user-data when the request has none, and starts a stopped server', async () => {
    const { clock, servers, id, rebuild } = await createRunningServer({
      start_after_create: false,
    });
    await rebuild();
    await clock.advance(MINUTE);
    expect(servers.get(id)).toMatchObject({ userData: 'old', status: 'running' });
  });

  it.each([
    [[], expect.any(String)],
    [['admin'], null],
  ])('returns a root password only without an SSH key: %j', async (ssh_keys, expected) => {
    const { rebuild } = await createRunningServer({ ssh_keys });
    expect((await rebuild()).root_password).toEqual(expected);
  });

  it.each([
    ['no image', () => ({ image: undefined }), 'image'],
    ['an unknown image', () => ({ image: 'plan9' }), 'image'],
    [
      'an arm image',
      (project) => ({ image: project.addSnapshot({ architecture: 'arm' }).id }),
      'image',
    ],
    [
      'an image larger than the disk',
      (project) => ({ image: project.addSnapshot({ diskSize: 80 }).id }),
      'image',
    ],
    ['user-data of 32,770 bytes', () => ({ user_data: 'é'.repeat(16_385) }), 'user_data'],
  ])('with %s is invalid, and leaves the server running', async (_, createBody, name) => {
    const { project, events, rebuild, getServer } = await createRunningServer();
    expect(await rebuild(createBody(project))).toMatchObject({
      status: 422,
      error: { code: 'invalid_input', details: { fields: [{ name }] } },
    });
    expect({ status: (await getServer()).status, events }).toEqual({
      status: 'running',
      events: [],
    });
  });

  it('is refused for a protected server, and for one that is gone', async () => {
    const { servers, id, rebuild } = await createRunningServer();
    servers.update(id, { protected: true });
    expect(await rebuild()).toMatchObject({ status: 423, error: { code: 'protected' } });
    servers.remove(id);
    expect(await rebuild()).toMatchObject({ status: 404, error: { code: 'not_found' } });
  });

  it('locks the server for as long as its image takes', async () => {
    const { clock, project, call, id, rebuild, getServer } = await createRunningServer();
    await rebuild({ image: project.addSnapshot({ createTime: 15 * MINUTE }).id });
    await clock.advance(14 * MINUTE);
    for (const reply of [await rebuild(), await call('DELETE', `/servers/${id}`)]) {
      expect(reply).toMatchObject({ status: 423, error: { code: 'locked' } });
    }
    await clock.advance(MINUTE);
    expect(await getServer()).toMatchObject({ status: 'running', locked: false });
  });

  it('leaves the server off when its action fails, and can be repeated', async () => {
    const { clock, call, servers, events, rebuild, getServer } = await createRunningServer();
    servers.failNextAction('rebuild_server');
    const { action } = await rebuild({ user_data: 'new' });
    await clock.advance(MINUTE);
    expect((await call('GET', `/actions/${action.id}`)).action.error.code).toBe('action_failed');
    expect(await getServer()).toMatchObject({ status: 'off', image: { name: 'ubuntu-24.04' } });
    expect(events).toEqual(['rebuildStarted old']);
    await rebuild();
    await clock.advance(MINUTE);
    expect((await getServer()).status).toBe('running');
  });
});

describe('the ledger', () => {
  it('bills a server at the price of its order, after a price change and a rebuild', async () => {
    const { clock, create, project, servers, rebuild } = await createRunningServer();
    project.setStock('cx23', 'fsn1', { monthlyPrice: 62.4 });
    await rebuild();
    await create();
    await clock.advance(1.5 * HOUR);
    expect(servers.ledger()).toMatchObject([
      { monthlyPrice: 5.49, hours: 2, cost: expect.closeTo(0.0176, 6), rebuildCount: 1 },
      { monthlyPrice: 62.4, hours: 2, cost: expect.closeTo(0.2, 6) },
    ]);
  });

  it('bills a seeded server at its old price, up to the monthly price', () => {
    const { clock, servers } = createRig();
    servers.add({ type: 'cpx22', monthlyPrice: 7.99, created: clock.now() - (730 + 700) * HOUR });
    expect(servers.ledger()[0].cost).toBeCloseTo(2 * 7.99, 6);
  });

  it('uses the price of the location', async () => {
    const { create, servers } = createRig();
    for (const location of ['fsn1', 'hel1']) await create({ server_type: 'cpx22', location });
    expect(servers.ledger().map(({ monthlyPrice }) => monthlyPrice)).toEqual([19.49, 16.49]);
  });
});
