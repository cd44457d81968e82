// Everything here works on a copy, because npm rewrites node_modules and dist.
import { execFile } from 'node:child_process';
import { chmodSync, cpSync, existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../support/cli.ts';
import { BASE_PATH, canRunContainers, startContainer } from '../support/container.ts';
import { connect } from '../support/grpc-client.ts';
import { freePort, hasPrograms, startProgram } from '../support/programs.ts';
import { isolatedEnv } from '../support/provider.ts';

// Under `npm run`, PATH would lend the checkout's build tools to the copy.
const PATH = process.env.PATH.split(':')
  .filter((folder) => !folder.includes('node_modules'))
  .join(':');
const env = isolatedEnv({
  PATH,
  npm_config_local_prefix: undefined,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
});
const sh = async (script, cwd) =>
  (await promisify(execFile)('sh', ['-ec', script], { cwd, env })).stdout;

/** What a fresh clone would hold if all changes were committed. */
async function copyCheckout() {
  const copy = tempDir();
  const files = await sh('git ls-files -z --cached --others --exclude-standard');
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(copy, file));
  return copy;
}

/** `start` runs the command with the given arguments. */
async function expectToBuyAServer(start, config) {
  const address = `127.0.0.1:${await freePort()}`;
  const program = start(['serve', '--simulate', `--config=${config}`, `--listen=${address}`]);
  onTestFinished(() => program.stop());
  await program.waitFor('the provider', () => program.logs().includes('"msg":"ready"'));

  const client = connect(address);
  await client.NodeGroupIncreaseSize({ id: 'l1', delta: 1 });
  await program.waitFor('a server', async () => {
    await client.Refresh({});
    return /^hcloud:\/\/\d+$/.test((await client.NodeGroupNodes({ id: 'l1' })).instances[0].id);
  });
  client.close();
  await program.stop('SIGTERM');
  expect(await program.exited).toBe(0);
}

describe.runIf(hasPrograms('npm', 'git'))('installed outside the checkout', () => {
  test.each([
    ['npm pack', 'npm ci && npm pack', (source) => `${source}/*.tgz`],
    [
      'a git URL',
      'git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m test',
      (source) => `git+file://${source}`,
    ],
  ])('from %s, serve --simulate works', async (_, prepare, packageIn) => {
    const [source, target] = [await copyCheckout(), tempDir()];
    await sh(prepare, source);
    await sh(`npm init -y && npm install ${packageIn(source)} && rm -rf ${source}`, target);

    const command = join(target, 'node_modules/.bin/hcloud-pools');
    await expectToBuyAServer(
      (args) => startProgram(command, args, { cwd: target, env }),
      'node_modules/hcloud-pools/examples/pools.yaml',
    );
  });
});

/** Each stage's instructions, as [name, argument] pairs. */
const stages = readFileSync('Dockerfile', 'utf8')
  .replaceAll('\\\n', '')
  .split(/^(?=FROM )/m)
  .slice(1)
  .map((stage) => [...stage.matchAll(/^([A-Z]+) (.*)/gm)].map((match) => match.slice(1)));

/** Runs the build stage in a folder that stands in for /app, on what .dockerignore lets through. */
async function runBuildStage() {
  const [context, app] = [await copyCheckout(), tempDir()];
  chmodSync(app, 0o755);
  const allowed = readFileSync('.dockerignore', 'utf8').match(/(?<=^!).*/gm);
  for (const [instruction, argument] of stages[0]) {
    if (instruction === 'RUN') await sh(argument, app);
    if (instruction !== 'COPY') continue;
    expect(allowed).toEqual(expect.arrayContaining(argument.split(' ').slice(0, -1)));
    await sh(`cp -r ${argument.replace(/\S+$/, `${app}/$&`)}`, context);
  }
  return app;
}

describe.runIf(hasPrograms('npm', 'git') && canRunContainers())("the Dockerfile's steps", () => {
  test('give a provider that runs unprivileged on a read-only root, on any CPU', async () => {
    const app = await runBuildStage();
    const image = Object.fromEntries(stages[1]);
    expect(image).toMatchObject({ COPY: '--from=build /app /app', USER: '65532:65532' });
    expect(image).not.toHaveProperty('RUN');
    const variables = image.ENV.replace('$PATH', BASE_PATH).split(' ');

    await expectToBuyAServer(
      (args) =>
        startContainer({
          command: [...JSON.parse(image.ENTRYPOINT), ...args],
          user: image.USER,
          env: Object.fromEntries(variables.map((pair) => pair.split('='))),
          mounts: { '/app': app, '/examples': resolve('examples') },
        }),
      '/examples/pools.yaml',
    );

    const { packages } = JSON.parse(readFileSync(join(app, 'node_modules/.package-lock.json')));
    expect(Object.keys(packages).filter((path) => packages[path].cpu)).toEqual([]);
    expect(Object.keys(packages).filter((path) => packages[path].dev)).toEqual([]);
    expect(await sh('find . -name "*.node"', app)).toBe('');
  });
});
