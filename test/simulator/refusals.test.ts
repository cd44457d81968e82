import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import { createRig } from './rig.ts';

const codesOf = async (count, send) => {
  const replies = await Promise.all(Array.from({ length: count }, (_, n) => send(n)));
  return replies.map(({ error }) => error?.code ?? 'ok');
};
const okThen = (count, code) => [...Array(count).fill('ok'), code];

describe('a create', () => {
  it.each([
    ['a name with an underscore', { name: 'a_b' }, 'name'],
    ['a name of 64 characters', { name: 'a'.repeat(64) }, 'name'],
    ['a label value with a space', { labels: { a: 'b c' } }, 'labels'],
    ['a label value of 64 characters', { labels: { a: 'b'.repeat(64) } }, 'labels'],
    ['a label under the reserved prefix', { labels: { 'hetzner.cloud/a': '' } }, 'labels'],
    ['user-data of 32,770 bytes', { user_data: 'é'.repeat(16_385) }, 'user_data'],
    ['an unknown type', { server_type: 'cx99' }, 'server_type'],
    ['a type that is not sold there', { location: 'ash' }, 'server_type'],
    ['a retired type', { server_type: 'cpx21' }, 'server_type'],
    ['an unknown location', { location: 'ber1' }, 'location'],
    ['a location as a number', { location: 1 }, 'location'],
    ['a network id as a string', { networks: ['1009'] }, 'networks'],
    ['an unknown image', { image: 'plan9' }, 'image'],
    ['six firewalls', { firewalls: Array(6).fill({ firewall: 1 }) }, 'firewalls'],
    [
      'no IP and no network',
      { public_net: { enable_ipv4: false, enable_ipv6: false } },
      'public_net',
    ],
  ])('with %s is invalid', async (_, fields, name) => {
    const { create, servers } = createRig();
    expect(await create(fields)).toMatchObject({
      status: 422,
      error: { code: 'invalid_input', details: { fields: [{ name }] } },
    });
    expect(servers.ledger()).toEqual([]);
  });

  it.each([
    { ssh_keys: ['nobody'] },
    // The id of `admin`, as a string.
    { ssh_keys: ['1010'] },
    { firewalls: [{ firewall: 1 }] },
    { networks: [1] },
    { placement_group: 1 },
  ])('with the unknown %j is not found', async (fields) =>
    expect((await createRig().create(fields)).status).toBe(404),
  );

  it("needs an image of the type's architecture, which a name picks by itself", async () => {
    const { create, project } = createRig();
    const image = project.addSnapshot({ architecture: 'x86' }).id;
    expect((await create({ server_type: 'cax11', image })).error.message).toMatch(/architecture/);
    expect((await create({ server_type: 'cax11' })).server.image.architecture).toBe('arm');
  });

  it('needs a subnet in its network zone', async () => {
    const { create, project } = createRig();
    const fields = { server_type: 'cpx21', location: 'ash', networks: [project.networks[0].id] };
    expect((await create(fields)).error.code).toBe('no_subnet_available');
  });

  it('needs a name of its own', async () => {
    const { create } = createRig();
    expect(await codesOf(2, () => create({ name: 'a' }))).toEqual(okThen(1, 'uniqueness_error'));
  });

  it('is refused from the day that its type is retired', async () => {
    const { clock, create, project } = createRig();
    project.setStock('cx23', 'fsn1', { retiresAt: clock.now() + HOUR });
    expect((await create()).status).toBe(201);
    await clock.advance(HOUR);
    expect((await create()).status).toBe(422);
  });
});

describe('limits', () => {
  it('allow 10 servers in a placement group, and keep a group that has any', async () => {
    const { create, call, project } = createRig();
    const { id } = project.addPlacementGroup('spread');
    expect(await codesOf(11, () => create({ placement_group: id }))).toEqual(
      okThen(10, 'service_error'),
    );
    expect(await create({ placement_group: id })).toMatchObject({
      status: 422,
      error: { message: `placement group ${id} contains already 10 servers` },
    });
    expect((await call('DELETE', `/placement_groups/${id}`)).error.code).toBe('resource_in_use');
  });

  it('allow 50 placement groups', async () => {
    const { call } = createRig();
    const add = (n) => call('POST', '/placement_groups', { name: `g${n}`, type: 'spread' });
    expect(await codesOf(51, add)).toEqual(okThen(50, 'resource_limit_exceeded'));
  });

  it('allow 100 servers in a network', async () => {
    const { create, project } = createRig();
    const networks = [project.networks[0].id];
    expect(await codesOf(101, () => create({ networks }))).toEqual(
      okThen(100, 'resource_limit_exceeded'),
    );
  });

  it.each([
    ['server_limit', { quota: 3 }, 'cx23'],
    ['primary_ip_limit', { primaryIpQuota: 7 }, 'cx23'],
    ['shared_core_limit', { sharedCoreQuota: 6 }, 'cax11'],
    ['dedicated_core_limit', { dedicatedCoreQuota: 6 }, 'ccx13'],
  ])("count everyone's servers toward the %s", async (name, quota, type) => {
    const { create, servers } = createRig();
    Object.assign(servers, quota).add({ type });
    expect(await codesOf(2, () => create({ server_type: type }))).toEqual(['ok', 'ok']);
    expect(await create({ server_type: type })).toMatchObject({
      status: 403,
      error: { code: 'resource_limit_exceeded', details: { limits: [{ name }] } },
    });
  });
});

describe('stock', () => {
  it('runs out whatever the flag announces', async () => {
    const { create, call, project } = createRig();
    project.setStock('cx23', 'fsn1', { remaining: 2 });
    project.setStock('cx23', 'nbg1', { announced: false });
    expect(await codesOf(3, () => create())).toEqual(okThen(2, 'resource_unavailable'));
    expect((await create({ location: 'nbg1' })).status).toBe(201);
    const [type] = (await call('GET', '/server_types?name=cx23')).server_types;
    expect(type.locations.map(({ available }) => available)).toEqual([true, false, true]);
  });

  it('can be refused late, by the action', async () => {
    const { clock, create, call, project, servers } = createRig();
    project.setStock('cx23', 'fsn1', { remaining: 0, refusal: 'action' });
    const { action } = await create();
    await clock.advance(MINUTE);
    expect((await call('GET', `/actions/${action.id}`)).action.error.code).toBe('placement_error');
    expect(servers.all()).toEqual([]);
  });
});
