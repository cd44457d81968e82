import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { TOKEN, startOperator } from './operator.ts';
import { waitFor } from './programs.ts';
import { startProvider } from './provider.ts';

/** For one test: the built `serve` on a simulated project, called over gRPC as an autoscaler would. */
export async function startServing(pools, prepare = (operator) => operator) {
  const operator = await startOperator(pools);
  const { config, endpoint } = operator;
  prepare(operator);
  const start = () => startProvider({ config, endpoint, env: { HCLOUD_TOKEN: TOKEN } });
  const serving = {
    ...operator,
    provider: await start(),
    call: (method, request) => serving.provider.client[method](request),

    async restart() {
      await serving.provider.stop('SIGKILL');
      serving.provider = await start();
    },

    edit(newPools) {
      const text = stringify({ ...parse(readFileSync(config, 'utf8')), pools: newPools });
      writeFileSync(`${config}.new`, text);
      renameSync(`${config}.new`, config);
    },

    /** Refreshes until `check` holds. */
    loopUntil: (what, check) =>
      waitFor(what, () => serving.call('Refresh').then(check), { timeout: 20_000, interval: 20 }),

    async increase(id, delta = 1) {
      await serving.call('Refresh');
      await serving.call('NodeGroupIncreaseSize', { id, delta });
    },

    /** The ids of the groups that have headroom. */
    async openGroups() {
      const open = [];
      for (const { id, maxSize } of (await serving.call('NodeGroups')).nodeGroups) {
        const { targetSize } = await serving.call('NodeGroupTargetSize', { id });
        if (targetSize < maxSize) open.push(id);
      }
      return open;
    },
  };
  onTestFinished(() => serving.provider.stop('SIGKILL'));
  return serving;
}
