import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHART, helm, valuesWith } from '../support/chart.ts';
import { tempDir } from '../support/cli.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { hasPrograms } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const PREVIOUS_RELEASE = '6289200';
const canRun =
  hasPrograms('helm', 'kube-scheduler', ...CONTROL_PLANE_PROGRAMS) &&
  spawnSync('git', ['cat-file', '-e', PREVIOUS_RELEASE]).status === 0;

function extractPreviousChart() {
  const directory = tempDir();
  const archive = join(directory, 'chart.tar');
  execFileSync('git', ['archive', '--output', archive, PREVIOUS_RELEASE, 'deploy/chart']);
  execFileSync('tar', ['-xf', archive], { cwd: directory });
  return join(directory, 'deploy/chart');
}

test.runIf(canRun)(
  "--reset-then-reuse-values keeps the user's values and takes the new defaults",
  async () => {
    const cluster = await prepareRelease();
    const runHelm = (...args) =>
      helm([...args, `--namespace=${NAMESPACE}`], [], cluster.kubeconfig);
    const values = valuesWith(undefined, {
      mode: 'standalone',
      tls: { existingSecret: 'tls' },
      joinTokens: { enabled: true },
    });
    await cluster.install(values, NAMESPACE, { chart: extractPreviousChart() });

    await expect(runHelm('upgrade', 'hcloud-pools', CHART, '--reuse-values')).rejects.toThrow(
      "missing property 'networkPolicy'",
    );
    await runHelm('upgrade', 'hcloud-pools', CHART, '--reset-then-reuse-values');

    const manifest = await runHelm('get', 'manifest', 'hcloud-pools');
    expect(manifest).toContain('kind: NetworkPolicy');
    expect(manifest).toContain('.join-tokens');
    expect(await runHelm('get', 'hooks', 'hcloud-pools')).toContain('kind: Job');
  },
);
