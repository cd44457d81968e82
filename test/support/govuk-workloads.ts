// GOV.UK's pod requests and replica counts. The file is not part of the repository.
import { existsSync, readFileSync } from 'node:fs';
import type { Workload } from './workloads.ts';

const CSV_FILE = new URL('../../../shared/data/govuk-workloads.csv', import.meta.url);

export function hasGovukWorkloads(): boolean {
  if (existsSync(CSV_FILE)) return true;
  process.stderr.write(`Skipping: ${CSV_FILE.pathname} does not exist.\n`);
  return false;
}

/** Reads every row as a Deployment with no volume. */
export function readGovukWorkloads(environment: string): Workload[] {
  const [, ...lines] = readFileSync(CSV_FILE, 'utf8').trim().split('\n');
  const rowsByEnvironment = Map.groupBy(
    lines.map((line) => line.split(',')),
    ([name]) => name,
  );
  const rows = rowsByEnvironment.get(environment);
  if (!rows) {
    const names = [...rowsByEnvironment.keys()].join(', ');
    throw new Error(`environment "${environment}" is not one of ${names}`);
  }
  return rows.map(([, name, replicas, cpuMillis, memoryMiB]) => ({
    name,
    replicas: Number(replicas),
    cpuMillis: Number(cpuMillis),
    memoryMiB: Number(memoryMiB),
  }));
}
