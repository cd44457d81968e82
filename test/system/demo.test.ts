import { execSync } from 'node:child_process';
import { describe, expect, it, onTestFinished } from 'vitest';
import { hasPrograms, startProgram } from '../support/programs.ts';
import { isolatedEnv } from '../support/provider.ts';

describe.runIf(hasPrograms('grpcurl'))('the demo', () => {
  it('prints grpcurl lines that work, and serves them until Ctrl-C', async () => {
    const demo = startProgram(process.execPath, ['examples/demo.mjs', '--stay'], {
      env: isolatedEnv(),
    });
    onTestFinished(() => demo.stop('SIGINT'));
    await demo.waitFor('the recipes', () => demo.logs().includes('Still serving'));

    const [groups, template, , nodes] = demo
      .logs()
      .match(/grpcurl .*/g)
      .map((line) => JSON.parse(execSync(line, { encoding: 'utf8' })));
    expect(groups.nodeGroups.map(({ id }) => id)).toContain('l1');
    expect(template.nodeInfo.metadata.labels).toMatchObject({ 'abc.io/l3': '' });
    expect(nodes.instances).toHaveLength(3);

    await demo.stop('SIGINT');
    expect(await demo.exited).toBe(0);
  });
});
