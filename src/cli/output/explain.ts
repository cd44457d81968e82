import { canGrowPool, type Explanation } from '../../operations/explain/explain.ts';
import { formatTitle } from '../../operations/explain/workload.ts';
import { formatTable } from './table.ts';

export interface ExplainResult {
  readonly explanations: readonly Explanation[];
  /** What was judged for none of the workloads. */
  readonly unjudged: readonly string[];
  /** One message for each invalid object of the manifest. */
  readonly errors: readonly string[];
}

export function formatExplainJson({ explanations, unjudged, errors }: ExplainResult): string {
  const workloads = explanations.map((explanation) => {
    const { workload, ...findings } = explanation;
    const { kind, namespace, name, isDaemon } = workload;
    return { kind, namespace, name, isDaemon, canGrowPool: canGrowPool(explanation), ...findings };
  });
  return JSON.stringify({ workloads, unjudged, errors }, undefined, 2);
}

export function formatExplainText({ explanations, unjudged }: ExplainResult): string {
  return [...explanations.map(formatExplanation), formatUnjudged(unjudged).join('\n')]
    .filter(Boolean)
    .join('\n\n');
}

function formatUnjudged(unjudged: readonly string[]): string[] {
  return unjudged.map((what) => `not judged: ${what}`);
}

function formatExplanation(explanation: Explanation): string {
  const { workload, pools, notes, unjudged } = explanation;
  const rows = pools.flatMap(({ pool, verdict, reasons: [first = '', ...rest] }) => [
    ['', pool, verdict, first],
    ...rest.map((reason) => ['', '', '', reason]),
  ]);
  return [
    `${formatTitle(workload)} ${formatSummary(explanation)}`,
    // The pod of a DaemonSet is bound to one node, so the pools say nothing about it.
    ...(workload.isDaemon && workload.kind === 'Pod' ? [] : [formatTable(rows)]),
    ...notes.map((note) => `  note: ${note}`),
    ...formatUnjudged(unjudged).map((line) => `  ${line}`),
  ].join('\n');
}

function formatSummary(explanation: Explanation): string {
  const { workload, blockers, pools } = explanation;
  if (workload.kind === 'DaemonSet') return "grows no pool. Whether it runs on a pool's nodes:";
  if (workload.isDaemon) return 'belongs to a DaemonSet, and so grows no pool.';
  if (blockers.length > 0) return `can grow no pool: ${blockers.join('; ')}. Otherwise:`;
  if (!canGrowPool(explanation)) return 'can grow no pool.';
  const certain = pools.filter(({ verdict }) => verdict === 'yes').length;
  const possible = pools.filter(({ verdict }) => verdict === 'maybe').length;
  const total = `${pools.length} ${pools.length === 1 ? 'pool' : 'pools'}`;
  return certain > 0 ? `can grow ${certain} of ${total}.` : `may grow ${possible} of ${total}.`;
}
