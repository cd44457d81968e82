import { describeNode } from '../../src/pools/description.ts';
import { JOIN_TOKEN } from '../../src/userdata/join-token.ts';

/** A pool as the config loader returns it. */
export const aPool = (overrides = {}) => ({
  name: 'workers',
  min: 0,
  max: 10,
  serverTypes: ['cx23'],
  locations: ['fsn1'],
  pick: 'first',
  priority: 0,
  image: { amd64: 'ubuntu-24.04', arm64: 'ubuntu-24.04' },
  bootstrap: 'k3s',
  userData: Buffer.from('#cloud-config\nruncmd: [join]\n'),
  publicIPv4: true,
  publicIPv6: true,
  sshKeys: [],
  firewalls: [],
  labels: {},
  serverLabels: {},
  nodeLabels: {},
  nodeAnnotations: {},
  taints: [],
  kubelet: { kubeReserved: {}, systemReserved: {}, evictionHard: {} },
  autoscaling: {},
  keepPaidHour: false,
  zoneLabel: true,
  ...overrides,
  replace: {
    when: [],
    surge: 1,
    drainTimeout: 900_000,
    consolidateAfter: 600_000,
    ...overrides.replace,
  },
});

/** A plan whose user-data is sent as it is. */
export function aPlan(pools, overrides = {}) {
  const config = {
    cluster: 'prod',
    importServerLabels: [],
    extraStartupTaints: [],
    pools: pools.map(aPool),
    ...overrides,
  };
  return {
    config,
    refused: new Map(),
    pools: config.pools.map((pool) => ({
      pool,
      description: describeNode(config, pool),
      userData: pool.userData.toString(),
      userDataWith: pool.userData.includes(JOIN_TOKEN)
        ? (token) => pool.userData.toString().replace(JOIN_TOKEN, token)
        : undefined,
    })),
  };
}

/** The keys of a pool with `serverType` by requirement, as the config loader returns them. */
export const byRequirement = (requirements = {}) => ({
  serverTypes: [],
  requirements: { architecture: ['amd64'], exclude: [], ...requirements },
  pick: 'cheapest',
});
