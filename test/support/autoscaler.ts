import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CONTROL_PLANE_PROGRAMS } from './control-plane.ts';
import { freePort, hasPrograms, startProgram } from './programs.ts';

/** For `describe.runIf`: the autoscaler, and the control plane that it runs against. */
export function hasAutoscaler() {
  if (process.env.AUTOSCALER_BIN) return hasPrograms(...CONTROL_PLANE_PROGRAMS, 'kube-scheduler');
  process.stderr.write('Skipping: AUTOSCALER_BIN does not name a cluster-autoscaler binary.\n');
  return false;
}

/**
 * Whether AUTOSCALER_BIN has an in-tree provider that can be pointed at the simulator. That of 1.31
 * ignores HCLOUD_ENDPOINT, and would call the live API.
 */
export function hasInTree() {
  const binary = process.env.AUTOSCALER_BIN;
  const help = binary ? spawnSync(binary, ['--help']).output.join('') : '';
  const isBuiltIn = /Available values:.*hetzner/.test(help);
  if (isBuiltIn && readFileSync(binary).includes('HCLOUD_ENDPOINT')) return true;
  process.stderr.write('Skipping: AUTOSCALER_BIN has no in-tree provider with HCLOUD_ENDPOINT.\n');
  return false;
}

/**
 * The unmodified cluster-autoscaler in AUTOSCALER_BIN. `provider` is the gRPC address to call;
 * without it, `args` must choose the cloud provider. Later `args` override earlier ones.
 */
export async function startAutoscaler({ kubeconfig, provider, args = [], env = {} }) {
  const dir = mkdtempSync(join(tmpdir(), 'autoscaler-'));
  const cloudConfig = join(dir, 'cloud-config.yaml');
  writeFileSync(cloudConfig, `address: ${provider}\n`);
  const address = `127.0.0.1:${await freePort()}`;
  const program = startProgram(
    process.env.AUTOSCALER_BIN,
    [
      `--kubeconfig=${kubeconfig}`,
      '--leader-elect=false',
      ...(provider ? ['--cloud-provider=externalgrpc', `--cloud-config=${cloudConfig}`] : []),
      ...args,
      `--address=${address}`,
    ],
    // Nothing is inherited, so a developer's own HCLOUD_TOKEN cannot reach it.
    { env },
  );
  void program.exited.then(() => rmSync(dir, { recursive: true, force: true }));

  /** The number of finished loops, and the seconds that they took together. */
  const loops = async () => {
    const metrics = await (await fetch(`http://${address}/metrics`)).text();
    const read = (part) =>
      Number(metrics.match(`function_duration_seconds_${part}{function="main"} (.*)`)?.[1] ?? 0);
    return { count: read('count'), seconds: read('sum') };
  };

  return {
    ...program,
    loops,
    /** Shows that something does not happen, by giving the autoscaler `count` more turns. */
    async waitForLoops(count) {
      const before = await program.waitFor("the autoscaler's metrics", loops);
      await program.waitFor(
        `${count} loops of the autoscaler`,
        async () => (await loops()).count >= before.count + count,
        { interval: 300 },
      );
    },
  };
}
