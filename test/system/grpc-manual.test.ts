import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { hasAutoscaler } from '../support/autoscaler.ts';
import { tempDir } from '../support/cli.ts';
import { startCluster } from '../support/cluster.ts';
import { hasPrograms } from '../support/programs.ts';
import { startProvider } from '../support/provider.ts';

const MANUAL = readFileSync(new URL('../../docs/reference/grpc.md', import.meta.url), 'utf8');
const CONFIG = fileURLToPath(new URL('../../examples/pools.yaml', import.meta.url));
const END_OF_RECIPE = 'end-of-recipe';

/** A section's shell blocks, each with the lines of the text block that follows it. */
function recipesUnder(heading) {
  const section = MANUAL.split(/^## /m).find((text) => text.startsWith(heading));
  const blocks = section.matchAll(/```sh\n([^`]*)```(?:\s*```text\n([^`]*)\n```)?/g);
  return [...blocks].map(([, script, output]) => ({ script, lines: output?.split('\n') ?? [] }));
}

/** Runs the recipes in one shell, as a reader would, with `port` for the default port. */
async function follow(recipes, { port = '', cwd = undefined }) {
  const script = recipes.map(({ script }) => `${script}echo ${END_OF_RECIPE}\n`).join('');
  const args = ['-euo', 'pipefail', '-c', script.replaceAll(':8086', `:${port}`)];
  const { stdout } = await promisify(execFile)('bash', args, { cwd });
  const outputs = stdout.split(END_OF_RECIPE);
  recipes.forEach(({ lines }, i) => lines.forEach((line) => expect(outputs[i]).toContain(line)));
}

async function serveExample(args = []) {
  const provider = await startProvider({ config: CONFIG, args });
  onTestFinished(() => provider.stop());
  return { ...provider, port: provider.address.split(':').at(-1) };
}

/** Makes the manual's certificates in a new folder, and returns its TLS flags for them. */
async function setUpTls() {
  const cwd = tempDir();
  const [makeCertificates, start, check] = recipesUnder('TLS');
  await follow([makeCertificates], { cwd });
  const flags = [...start.script.matchAll(/(--tls-\S+) (\S+)/g)];
  return { cwd, check, args: flags.flatMap(([, flag, file]) => [flag, join(cwd, file)]) };
}

describe.runIf(hasPrograms('grpcurl', 'openssl'))('the manual, with real grpcurl', () => {
  it('has recipes that print what it says, and that show in the metrics', async () => {
    const [start, ...recipes] = recipesUnder('Try it with grpcurl');
    expect(start.script).toBe('hcloud-pools serve --simulate --config examples/pools.yaml\n');
    expect(recipes.filter(({ lines }) => lines.length > 0).length).toBeGreaterThan(5);
    const { port, metricsAddress } = await serveExample();
    await follow(recipes, { port });

    const metrics = await (await fetch(`http://${metricsAddress}/metrics`)).text();
    expect(metrics).toContain('hcloud_pools_pool_target_size{pool="l1"} 1\n');
    expect(metrics).toContain('_count{method="NodeGroupDeleteNodes",code="OK"} 1\n');
  });

  it('sets up mutual TLS that admits grpcurl only with its certificate', async () => {
    const { cwd, args, check } = await setUpTls();
    const { port } = await serveExample(args);
    expect(check.lines).not.toEqual([]);
    await follow([check], { port, cwd });

    const script = check.script.replace(/-cert \S+ -key \S+/, '-connect-timeout 2');
    await expect(follow([{ script, lines: [] }], { port, cwd })).rejects.toThrow('Failed to dial');
  });
});

describe.runIf(hasAutoscaler() && hasPrograms('openssl'))(
  'the manual, with the real autoscaler',
  () => {
    it('sets up mutual TLS over which a pod gets a server', async () => {
      const { cwd, args } = await setUpTls();
      const cluster = await startCluster();
      onTestFinished(() => cluster.stop());
      cluster.writeConfig({ workers: {} });
      const { address } = await cluster.startProvider({ args });

      const cloudConfig = join(cwd, 'cloud-config.yaml');
      const [documented] = MANUAL.match(/^address: localhost[^`]*/m);
      writeFileSync(
        cloudConfig,
        documented.replace('8086', address.split(':')[1]).replace(/\w+\.(crt|key)/g, `${cwd}/$&`),
      );
      await cluster.addPods(1);
      await cluster.startAutoscaler({
        args: [
          '--cloud-provider=externalgrpc',
          `--cloud-config=${cloudConfig}`,
          '--scan-interval=1s',
        ],
      });
      await cluster.waitUntilScheduled();
      expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 1 });
    });
  },
);
