import { expect, it } from 'vitest';
import { startProgram } from '../support/programs.ts';
import { isolatedEnv } from '../support/provider.ts';

it('the demo shows a label in all three places, and ends when there is no terminal', async () => {
  const demo = startProgram(process.execPath, ['examples/demo.mjs'], { env: isolatedEnv() });
  expect(await demo.exited, demo.logs()).toBe(0);
  expect(demo.logs()).toMatch(/^abc\.io\/l1= +yes +yes +yes$/m);
  expect(demo.logs()).toMatch(/^backup=nightly +yes +- +-$/m);
  expect(demo.logs()).toMatch(/^taint dedicated=l3:NoSchedule +- +yes +yes$/m);
});
