import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { beforeAll, describe, expect, it } from 'vitest';
import { HetznerClient } from '../../src/hetzner/client.ts';
import { findImages } from '../../src/hetzner/references.ts';
import { STATUS_BY_CODE } from '../../src/simulator/api-error.ts';
import { serveSimulator } from '../../src/simulator/http.ts';
import { ROUTES } from '../../src/simulator/routes.ts';
import { MINUTE } from '../../src/time/clock.ts';
import { createRig } from './rig.ts';

const DOCUMENT =
  process.env.HCLOUD_OPENAPI ??
  fileURLToPath(new URL('../../../shared/data/hetzner-cloud.openapi.json', import.meta.url));
const hasDocument = existsSync(DOCUMENT);
if (!hasDocument) {
  process.stderr.write("Skipping: set HCLOUD_OPENAPI to Hetzner's OpenAPI document.\n");
}

/** Hetzner has dropped `deprecated` from server types and images, which the document requires. */
const isNewerThanDocument = ({ params, instancePath }) =>
  params.missingProperty === 'deprecated' && /\/(server_type|image)(s\/\d+)?$/.test(instancePath);

/** The document's schema has only strings where its text, and hcloud-go, also have numeric ids. */
const isNumericId = ({ params, instancePath }) =>
  params.type === 'string' && /^\/(image|ssh_keys\/\d+)$/.test(instancePath);

/** Calls every method of the real client over HTTP, then the routes that only others use. */
async function recordExchanges() {
  const { simulator, project, servers, clock } = createRig();
  const { endpoint, close } = await serveSimulator(simulator);
  const exchanges = [];
  const recordingFetch = async (url, init) => {
    const response = await fetch(url, init);
    exchanges.push({ ...simulator.requests.at(-1), reply: await response.clone().text() });
    return response;
  };
  const called = new Set();
  const client = new Proxy(
    new HetznerClient({ endpoint, token: () => 't', fetch: recordingFetch }),
    {
      get(target, method) {
        called.add(method);
        return target[method].bind(target);
      },
    },
  );

  const network = project.networks[0].id;
  const snapshot = project.addSnapshot({ labels: { os: 'talos' } });
  const firewall = project.addFirewall('web', { selectors: ['tier=web'] });
  const balancer = project.addLoadBalancer('ingress', { selectors: ['tier=web'] });
  const group = await client.createPlacementGroup('spread', { a: '' });
  const address = project.addPrimaryIp('egress', 'fsn1', { labels: { use: 'egress' } });
  await client.primaryIps('use=egress');
  const body = {
    name: 'one',
    server_type: 'cx23',
    location: 'fsn1',
    image: project.images[0].id,
    labels: { 'abc.io/l1': '' },
    user_data: '#cloud-config',
    ssh_keys: [project.sshKeys[0].id],
    firewalls: [{ firewall: firewall.id }],
    networks: [network],
    placement_group: group.id,
    public_net: { enable_ipv4: true, enable_ipv6: true, ipv4: address.id },
    start_after_create: true,
  };
  servers.failNextAction('start_server');
  const { server, actions } = await client.createServer(body);
  const stopped = await client.createServer({
    ...body,
    name: 'two',
    image: snapshot.id,
    ssh_keys: [],
    networks: [],
    placement_group: undefined,
    public_net: { enable_ipv4: false, enable_ipv6: false },
    start_after_create: false,
  });
  await client.createServer(body).catch(() => {});
  await client.createServer({ ...body, name: '_' }).catch(() => {});
  await clock.advance(MINUTE);
  await client.attachToNetwork(stopped.server.id, { network, subnet: '10.0.1.0/24' });
  await client.powerOn(server.id);
  await clock.advance(MINUTE);
  await client.rebuildServer(server.id, { image: snapshot.id, user_data: '#cloud-config' });
  await clock.advance(MINUTE);
  await client.actions(actions.map(({ id }) => id));
  await client.serverActions(server.id);
  await client.setServerLabels(server.id, { a: 'b' });
  for (const attach of [false, true]) {
    await client.setFirewall(server.id, { firewall: firewall.id, attach });
    await clock.advance(MINUTE);
  }
  simulator.knowsLastPage = false;
  await client.listServers('a in (b),!c');
  await client.getServerNamed('two');
  await client.getServer(server.id);
  await client.getServer(1);
  for (const image of ['debian-12', 'os=talos', String(snapshot.id)])
    await findImages(client, image);
  for (const list of [
    'serverTypes',
    'locations',
    'networks',
    'firewalls',
    'sshKeys',
    'loadBalancers',
    'pricing',
    'newestSnapshots',
    'oldestServers',
  ]) {
    await client[list]();
  }
  await client.placementGroups('a');
  for (const path of [
    `actions/${actions[0].id}`,
    'locations/1',
    `server_types/${project.serverTypes[0].id}`,
    `networks/${network}`,
    `ssh_keys/${project.sshKeys[0].id}`,
    `firewalls/${firewall.id}`,
    `load_balancers/${balancer.id}`,
    `placement_groups/${group.id}`,
    `primary_ips/${address.id}`,
  ]) {
    await recordingFetch(`${endpoint}/${path}`, { headers: { authorization: 'Bearer t' } });
  }
  await client.deleteServer(server.id);
  await clock.advance(MINUTE);
  await client.deletePlacementGroup(group.id);
  client.close();
  await close();
  return { exchanges, called };
}

describe.runIf(hasDocument)("Hetzner's OpenAPI document", () => {
  const ajv = addFormats(new Ajv2020({ strict: false, allErrors: true, logger: false }));
  let document, exchanges, called;
  beforeAll(async () => {
    document = JSON.parse(readFileSync(DOCUMENT, 'utf8'));
    ({ exchanges, called } = await recordExchanges());
  });

  const operationOf = (route) => {
    const [method, path] = route.split(' ');
    return document.paths[path][method.toLowerCase()];
  };
  const schemaOf = (part) => part?.content?.['application/json'].schema;
  const violations = (route, schema, value) =>
    ajv.validate(schema, value)
      ? []
      : ajv.errors
          .filter((error) => !isNewerThanDocument(error) && !isNumericId(error))
          .map((error) => `${route}: ${error.instancePath} ${error.message}`);

  it("is held against every route and every one of the client's methods", () => {
    const routes = new Set(exchanges.map(({ route }) => route));
    expect(Object.keys(ROUTES).filter((route) => !routes.has(route))).toEqual(['GET /datacenters']);
    const methods = Object.getOwnPropertyNames(HetznerClient.prototype);
    expect(methods.filter((method) => !called.has(method))).toEqual([
      'constructor',
      'usage',
      'date',
      'hasSpareRequests',
    ]);
  });

  it("allows the client's request bodies, and knows each of their keys", () => {
    const found = exchanges.flatMap(({ route, body }) => {
      const schema = schemaOf(operationOf(route).requestBody);
      return violations(
        route,
        schema ? { ...schema, unevaluatedProperties: false } : { not: { type: 'object' } },
        body,
      );
    });
    expect(found).toEqual([]);
  });

  it("allows the client's query parameters", () => {
    const found = exchanges.flatMap(({ route, path }) =>
      [...new URLSearchParams(path.split('?')[1])].flatMap(([name, text]) => {
        const { schema } =
          operationOf(route).parameters.find((each) => each.name === name && each.in === 'query') ??
          {};
        if (!schema) return `${route}: unknown parameter ${name}`;
        const single = schema.items ?? schema;
        return violations(route, single, single.type === 'string' ? text : JSON.parse(text));
      }),
    );
    expect(found).toEqual([]);
  });

  it("allows the simulator's statuses and replies", () => {
    const found = exchanges.flatMap(({ route, status, reply }) => {
      const { responses } = operationOf(route);
      const response = responses[status] ?? responses[`${String(status)[0]}xx`];
      if (!response) return `${route}: undocumented status ${status}`;
      return violations(route, schemaOf(response) ?? { const: '' }, reply && JSON.parse(reply));
    });
    expect(found).toEqual([]);
  });

  it('has every error code that the simulator can send', () => {
    const text = JSON.stringify(document);
    expect(Object.keys(STATUS_BY_CODE).filter((code) => !text.includes(`\`${code}\``))).toEqual([]);
  });

  it('would notice a reply of the wrong shape', () => {
    const { route, reply } = exchanges.find((each) => each.route === 'GET /servers/{id}');
    const { server } = JSON.parse(reply);
    const wrong = { server: { ...server, location: undefined, status: 'on' } };
    expect(violations(route, schemaOf(operationOf(route).responses[200]), wrong)).toHaveLength(2);
  });
});
