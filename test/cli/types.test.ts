import { appendFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { runCli, writeConfig } from '../support/cli.ts';
import { configText } from '../support/cluster.ts';
import { TOKEN, startOperator } from '../support/operator.ts';

const splitCells = (text) => text.split('\n').map((line) => line.split(/ {2,}/));
const runOffline = (pools, ...args) =>
  runCli([...args, '--config', writeConfig(configText(pools))]);
const TOO_LARGE = { web: { serverType: { minCores: 64 } } };
const NEAREST = /no server type in fsn1 meets .*Nearest: ccx63 \(48 cores.*fails minCores\), ccx53/;

describe('types', () => {
  it("lists a pool's types with price and stock, cheapest first", async () => {
    const web = { serverType: { minCores: 8, maxCores: 8, cpuType: 'shared' } };
    const { run, project } = await startOperator({ web, other: {} });
    project.setStock('cx43', 'fsn1', { announced: false });
    const { code, stdout } = await run('types', 'web');
    expect(code).toBe(0);
    expect(splitCells(stdout.trim()).map((cells) => cells.join('|'))).toEqual([
      'POOL|TYPE|LOCATION|ARCH|CPU|CORES|MEMORY|DISK|EUR/HOUR|EUR/MONTH|STOCK',
      'web|cx43|fsn1|amd64|shared|8|16 GB|160 GB|0.0264|16.49|none',
      'web|cpx42|fsn1|amd64|shared|8|16 GB|320 GB|0.1122|69.99|available',
    ]);
  });

  it('lists the same offerings from the built-in table as from the catalog', async () => {
    const { endpoint } = await startOperator({ web: {} });
    const listTypes = async (env) =>
      JSON.parse((await runCli(['types', '--json'], { env })).stdout);
    const live = await listTypes({ HCLOUD_TOKEN: TOKEN, HCLOUD_ENDPOINT: endpoint });
    const builtIn = await listTypes({});
    expect([live.source, builtIn.source]).toEqual(['hetzner', 'built-in']);
    expect(live.types).toMatchObject(builtIn.types);
  });

  it('needs --config for a pool, and suggests a misspelt one', async () => {
    expect((await runCli(['types', 'web'])).stderr).toContain('Give --config FILE');
    expect((await runOffline({ web: {} }, 'types', 'wbe')).stderr).toContain('Did you mean web?');
  });
});

describe('requirements that match nothing', () => {
  it.each(['types', 'check'])('fail %s offline, and name the nearest types', async (command) => {
    const { code, stderr } = await runOffline(TOO_LARGE, command);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(NEAREST) });
  });

  it.each([['types'], ['check', '--live']])('fail %s with a token', async (...args) => {
    const { code, stderr } = await (await startOperator(TOO_LARGE)).run(...args);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(NEAREST) });
  });
});

describe('check', () => {
  it('suggests the right name for a misspelt type or location, offline', async () => {
    const pools = {
      a: { serverType: 'cx34', location: 'fns1' },
      b: { serverType: { exclude: ['cpx63'] } },
    };
    const { code, stdout } = await runOffline(pools, 'check');
    expect(code).toBe(0);
    expect(stdout).toMatch(/warning: .*serverType "cx34" is not .* Did you mean "cx33"\?/);
    expect(stdout).toMatch(/warning: .*location "fns1" is not .* Did you mean "fsn1"\?/);
    expect(stdout).toMatch(/warning: .*serverType.exclude "cpx63" is not .* Did you mean/);
  });

  it('--live counts spread, maxMonthlyCost and the servers of spare pods', async () => {
    const { run, config } = await startOperator({
      db: { min: 3, max: 3, location: ['fsn1', 'nbg1'], spread: 'location' },
      web: { min: 1, serverType: { minCores: 2 }, maxMonthlyCost: 100 },
    });
    appendFileSync(config, 'spare:\n  web: { replicas: 2, cpu: 3, memory: 2Gi }\n');
    const { stdout } = await run('check', '--live');
    expect(splitCells(stdout).slice(1, 3)).toEqual([
      ['db', '17.97 (2 cx23 in fsn1, 1 cx23 in nbg1)', '17.97 (3 cx23 in fsn1)'],
      ['web', '22.48 (1 cx23 in fsn1, 1 cx43 in fsn1)', '100.00 (maxMonthlyCost)'],
    ]);
  });

  it('--live fails a maxMonthlyCost that does not pay for min', async () => {
    const { run } = await startOperator({ web: { min: 3, maxMonthlyCost: 15 } });
    const { code, stderr } = await run('check', '--live');
    expect(code).toBe(1);
    expect(stderr).toContain('maxMonthlyCost is 15, and its min of 3 servers costs at least 17.97');
  });
});

it('render shows requirements, spread and maxMonthlyCost', async () => {
  const web = { serverType: { minCores: 32 }, spread: 'location', maxMonthlyCost: 900 };
  const { stdout } = await runOffline({ web }, 'render', 'web');
  expect(splitCells(stdout).slice(0, 5)).toEqual([
    ['Pool', 'web, 0 to 20 servers, at most 900 a month'],
    ['Server type', 'architecture: amd64, minCores: 32'],
    ['Known matches', 'ccx53, ccx63'],
    ['Location', 'fsn1 (spread evenly)'],
    ['Node groups', 'web/TYPE/LOCATION'],
  ]);
});
