import { expect, it, onTestFailed } from 'vitest';
import { MINUTE } from '../../src/time/clock.ts';
import { runImageRoll } from '../support/image-roll.ts';
import { hasPrograms } from '../support/programs.ts';
import { WORKLOAD_CLUSTER_PROGRAMS, startWorkloadCluster } from '../support/workload-cluster.ts';

it.runIf(hasPrograms(...WORKLOAD_CLUSTER_PROGRAMS))(
  'rolls a new image over full nodes with no outage and no failed Job',
  { timeout: 9 * MINUTE },
  async () => {
    await using cluster = await startWorkloadCluster();
    onTestFailed(() => {
      for (const program of cluster.programs) console.error(program.logs().slice(-8000));
    });
    const result = await runImageRoll(cluster, { nodeCount: 3, jobCount: 1, timeout: 6 * MINUTE });
    expect(result).toMatchObject({
      isComplete: true,
      outages: [],
      completedJobCount: 1,
      failedJobCount: 0,
      boughtServerCount: 3,
      keptServerCount: 0,
    });
  },
);
