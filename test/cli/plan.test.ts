import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { TOKEN, startOperator } from '../support/operator.ts';
import { seedServers } from '../support/seeded-fleet.ts';

const SECRET = 'the-join-secret';

/** Pools `web` and `db`, with two servers each. */
async function startPools() {
  const pool = { replace: { when: ['outdated'] } };
  const operator = await startOperator({ web: pool, db: structuredClone(pool) });
  const { simulator, config } = operator;
  seedServers(simulator, config, 4);
  const userDataFile = join(dirname(config), 'join.sh');
  const editFile = (path, from, to) =>
    writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
  return { ...operator, userDataFile, editFile };
}

it('exits with 0 for no changes, and with 2 for a comment in the user-data', async () => {
  const { run, writes, userDataFile, editFile } = await startPools();
  expect(await run('plan', '--detailed-exitcode')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Plan for cluster prod: no server changes\./),
  });
  editFile(userDataFile, 'echo join', `# ${SECRET}\necho join`);
  const [text, json] = await Promise.all([
    run('plan', '--detailed-exitcode'),
    run('plan', '--json'),
  ]);
  expect(text).toMatchObject({ code: 2, stderr: '' });
  expect(text.stdout).toContain('-/+ replace 2 cx23 in fsn1 (outdated: userData)');
  expect(text.stdout).toContain('Plan for cluster prod: 4 to replace.');
  expect(json.code).toBe(0);
  expect(JSON.parse(json.stdout)).toMatchObject({
    hasChanges: true,
    monthlyCost: { before: 23.96, after: 23.96 },
    omissions: [expect.stringContaining('Kubernetes was not read')],
  });
  for (const secret of [SECRET, TOKEN]) expect(text.stdout + json.stdout).not.toContain(secret);
  expect(writes()).toEqual([]);
});

it('names the servers that a renamed pool or cluster strands', async () => {
  const { run, config, editFile } = await startPools();
  editFile(config, '  db:', '  database:');
  expect((await run('plan')).stdout).toMatch(
    /strand 2 cx23 in fsn1 \(pools\.db\)\n.*\n.*--from db=POOL/,
  );
  editFile(config, '  database:', '  db:');
  editFile(config, 'cluster: prod', 'cluster: production');
  expect((await run('plan')).stdout).toContain('Plan for cluster production: 4 stranded.');
});

it('needs the user-data files, unless it is told to leave them out', async () => {
  const { run, userDataFile } = await startPools();
  rmSync(userDataFile);
  expect(await run('plan')).toMatchObject({ code: 1, stderr: expect.stringContaining('join.sh') });
  expect(await run('plan', '--no-user-data', '--detailed-exitcode')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('User-data files were not read'),
  });
});

it('exits with 1 for a refused token, an unknown image and an invalid config', async () => {
  const { run, config, endpoint, editFile, simulator } = await startPools();
  const env = { HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: 'refused' };
  expect(await runCli(['plan', '--config', config], { env })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('Hetzner refused the token'),
  });
  editFile(config, 'ubuntu-24.04', 'ubuntu-99');
  expect(await run('plan', '--detailed-exitcode')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: pool web: .*ubuntu-99/),
  });
  editFile(config, 'max: 5', 'max: five');
  const requestCount = simulator.requests.length;
  expect(await run('plan')).toMatchObject({ code: 1, stderr: expect.stringContaining('max') });
  expect(simulator.requests).toHaveLength(requestCount);
});
