import { describe, expect, it } from 'vitest';
import { compileSelector, labelsMatching } from '../../src/simulator/labels.ts';
import { createRig } from './rig.ts';

const namesIn = ({ servers }) => servers.map(({ name }) => name).join(' ');

describe('a listing', () => {
  it('has at most 50 entries a page, and can leave the last page unknown', async () => {
    const { call, servers, simulator } = createRig();
    for (let n = 0; n < 60; n++) servers.add();
    const first = await call('GET', '/servers?per_page=100');
    expect(first.servers).toHaveLength(50);
    expect(first.meta.pagination).toMatchObject({ next_page: 2, last_page: 2, total_entries: 60 });
    simulator.knowsLastPage = false;
    const second = await call('GET', '/servers?per_page=50&page=2');
    expect(second.servers).toHaveLength(10);
    expect(second.meta.pagination).toMatchObject({ next_page: null, last_page: null });
  });

  it('sorts by creation, and by id within a second', async () => {
    const { call, clock, servers } = createRig();
    servers.add({ name: 'a', created: clock.now() + 500 });
    servers.add({ name: 'b' });
    servers.add({ name: 'old', created: clock.now() - 1000 });
    expect(namesIn(await call('GET', '/servers?sort=created:desc'))).toBe('b a old');
  });

  it.each([
    ['tier', 'db web bare'],
    ['!tier', 'none'],
    ['tier=db', 'db'],
    ['tier==db', 'db'],
    ['tier=', 'bare'],
    ['tier!=db', 'web bare none'],
    ['tier in (db, web)', 'db web'],
    ['tier notin (db,web)', 'bare none'],
    ['tier in (db,web),!abc.io/x', 'db'],
    ['constructor', ''],
  ])('selects by %s', async (selector, names) => {
    const { call, servers } = createRig();
    servers.add({ name: 'db', labels: { tier: 'db' } });
    servers.add({ name: 'web', labels: { tier: 'web', 'abc.io/x': '' } });
    servers.add({ name: 'bare', labels: { tier: '' } });
    servers.add({ name: 'none' });
    const query = new URLSearchParams({ label_selector: selector });
    expect(namesIn(await call('GET', `/servers?${query}`))).toBe(names);
  });

  it.each(['/servers?label_selector=a+b', '/servers?sort=size', '/servers?page=0', '/actions'])(
    'refuses %s',
    async (path) => expect((await createRig().call('GET', path)).status).toBe(422),
  );

  it('has no datacenters', async () => {
    expect((await createRig().call('GET', '/datacenters')).status).toBe(410);
  });
});

it.each(['os', 'os=talos,v==1.9', 'os in (a,b,c), !old, v!=1, w notin (x,y,z),k'])(
  'labels can be made up to match %s',
  (selector) => expect(compileSelector(selector)(labelsMatching(selector))).toBe(true),
);
