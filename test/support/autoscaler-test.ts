import { test, vi } from 'vitest';
import { hasAutoscaler } from './autoscaler.ts';
import { startCluster } from './cluster.ts';

const QUICK = ['--scan-interval=1s', '--v=1'];
export const QUICK_SCALE_DOWN = [
  '--scale-down-unneeded-time=2s',
  '--scale-down-delay-after-add=0s',
  '--unremovable-node-recheck-timeout=1s',
  '--node-delete-delay-after-taint=0s',
];
export const BY_EXPANDER = '--expander=grpc,least-waste';
export const BY_PRIORITY = '--expander=priority,least-waste';

// These tests mostly wait, but each has a control plane of its own.
vi.setConfig({ maxConcurrency: 3 });

const withCluster = (options) =>
  test.extend({
    async cluster({ onTestFailed }, use) {
      const cluster = await startCluster(options);
      onTestFailed(() => {
        for (const program of cluster.programs) console.error(program.logs().slice(-8000));
      });
      const startAutoscaler = (provider, args = []) =>
        cluster.startAutoscaler({ provider: provider.address, args: [...QUICK, ...args] });

      await use({
        ...cluster,
        startAutoscaler,
        /** Starts the provider with these pools, and an autoscaler that calls it. */
        async scale(pools, args = []) {
          cluster.writeConfig(pools);
          if (args.includes(BY_PRIORITY)) await cluster.applyPriorities();
          const ranks = args.includes(BY_EXPANDER);
          const provider = await cluster.startProvider({ args: ranks ? cluster.expanderArgs : [] });
          const flags = ranks ? [...args, ...cluster.expanderFlags(provider)] : args;
          return { provider, autoscaler: await startAutoscaler(provider, flags) };
        },
      });
      await cluster.stop();
    },
  });

/** A test that is given a `cluster`, and is skipped without a real autoscaler. */
export const itWith = (options) => withCluster(options).runIf(hasAutoscaler()).concurrent;
export const it = itWith();
