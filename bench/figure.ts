import { formatTable } from '../src/cli/output/table.ts';

export interface Figure {
  readonly name: string;
  readonly unit: string;
  readonly ours: number;
  readonly inTree?: number;
  /** Absent when there is none, or when it depends on a figure that was not measured. */
  readonly target?: { readonly text: string; readonly met: boolean };
}

export function figure(
  name: string,
  unit: string,
  values: { ours: number; inTree?: number },
  ...limits: (number | undefined)[]
): Figure {
  const limit = Math.min(...limits.filter(Number.isFinite));
  const target = { text: `at most ${round(limit)}`, met: values.ours <= limit };
  return { name, unit, ...values, ...(limit < Infinity && { target }) };
}

export const round = (value: number) => String(+value.toPrecision(3));

export const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function formatFigures(figures: readonly Figure[]): string {
  return formatTable([
    ['FIGURE', 'UNIT', 'HCLOUD-POOLS', 'IN-TREE', 'TARGET'],
    ...figures.map(({ name, unit, ours, inTree, target }) => [
      name,
      unit,
      round(ours),
      inTree === undefined ? '' : round(inTree),
      target ? `${target.text}: ${target.met ? 'met' : 'MISSED'}` : '',
    ]),
  ]);
}
