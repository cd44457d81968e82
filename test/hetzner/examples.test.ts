import { globSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { MINUTE } from '../../src/time/clock.ts';
import { writeConfig } from '../support/cli.ts';
import { createRig } from '../support/fleet-rig.ts';

/** The YAML blocks of a page that are a whole pools file. */
function extractConfigs(page) {
  const blocks = readFileSync(page, 'utf8').matchAll(/^```yaml\n(.*?)^```/gms);
  return [...blocks]
    .map(([, yaml]) => yaml)
    .filter((yaml) => /^cluster:/m.test(yaml) && /^pools:/m.test(yaml))
    .map((yaml) => [page, writeConfig(yaml, { 'join.yaml': readFileSync('examples/join.yaml') })]);
}

const CONFIGS = [
  ...globSync('examples/**/pools.yaml').map((file) => [file, file]),
  ...globSync(['README.md', 'docs/**/*.md']).flatMap(extractConfigs),
];

it('finds the configs of the README, the tutorial and the examples', () => {
  expect(CONFIGS.map(([source]) => source)).toEqual(
    expect.arrayContaining(['README.md', 'docs/tutorial.md', 'examples/pools.yaml']),
  );
});

it.each(CONFIGS)(
  'every pool of %s gets a server while cx and cax are sold out',
  async (_, file) => {
    const rig = createRig([]);
    const { project } = rig.simulator;
    rig.plan = loadPlan(file);
    project.addFirewall('edge');
    for (const os of ['talos', 'flatcar']) project.addSnapshot({ labels: { os } });
    // `announced` stays true, so only a refused create shows that a type is sold out.
    for (const { offerings } of project.serverTypes.filter(({ name }) => /^ca?x/.test(name))) {
      for (const offering of offerings) offering.remaining = 0;
    }
    const poolNames = rig.plan.config.pools.map(({ name }) => name);
    rig.demand = Object.fromEntries(poolNames.map((name) => [name, 1]));
    await rig.start();
    await rig.run(5 * MINUTE);
    const isEmpty = (name) => !rig.ours(name).some(({ status }) => status === 'running');
    expect(poolNames.filter(isEmpty), rig.messages()).toEqual([]);
  },
);
