import pLimit from 'p-limit';
import { watchFiles } from './watch-files.ts';

interface Reload {
  readonly files: () => readonly string[];
  /** Reads the files and applies them. It rejects what cannot be served. */
  readonly apply: () => Promise<void>;
  readonly onRefused: (problem: string) => void;
  /** A refusal can end with no edit: a file that we do not watch yet appears, or an outage ends. */
  readonly retryInterval: number;
  /** What is wrong with the files already. */
  readonly problem?: string;
}

/** Applies files whenever they change, and tells of each refusal once. Returns the clean-up. */
export function reloadOnChange({ files, apply, onRefused, ...options }: Reload): () => void {
  let lastProblem = options.problem;
  // An older edit must not overtake a newer one.
  const inOrder = pLimit(1);
  const reload = async (isRetry: boolean): Promise<void> => {
    if (isRetry && lastProblem === undefined) return;
    try {
      await apply();
      lastProblem = undefined;
    } catch (error) {
      const problem = (error as Error).message;
      if (!isRetry || problem !== lastProblem) onRefused(problem);
      lastProblem = problem;
    }
  };
  const retry = setInterval(() => void inOrder(reload, true), options.retryInterval);
  const stopWatching = watchFiles(files, () => void inOrder(reload, false));
  return () => {
    clearInterval(retry);
    stopWatching();
  };
}
