import type { NodeInfo } from '../node-info.ts';
import { MAX_SCORE, type Scorer } from './scorer.ts';

function scoreFreeShare(requested: number, allocatable = 0): number {
  return requested >= allocatable
    ? 0
    : Math.floor(((allocatable - requested) * MAX_SCORE) / allocatable);
}

export const scoreLeastAllocated: Scorer = ({ scoringRequests }, nodes) =>
  nodes.map(({ node: { allocatable }, scoringRequested }) => {
    const cpuScore = scoreFreeShare(scoringRequested.cpu + scoringRequests.cpu, allocatable.cpu);
    const memoryScore = scoreFreeShare(
      scoringRequested.memory + scoringRequests.memory,
      allocatable.memory,
    );
    return Math.floor((cpuScore + memoryScore) / 2);
  });

function scoreBalance(
  { node: { allocatable }, requested }: NodeInfo,
  addedCpu: number,
  addedMemory: number,
): number {
  if (!allocatable.cpu || !allocatable.memory) return MAX_SCORE;
  const cpuShare = Math.min(1, ((requested.get('cpu') ?? 0) + addedCpu) / allocatable.cpu);
  const memoryShare = Math.min(
    1,
    ((requested.get('memory') ?? 0) + addedMemory) / allocatable.memory,
  );
  return Math.floor((1 - Math.abs(cpuShare - memoryShare) / 2) * MAX_SCORE);
}

/** Scores the change in balance, as Kubernetes 1.37 does. */
export const scoreBalancedAllocation: Scorer = ({ requests }, nodes) => {
  const cpu = requests.get('cpu') ?? 0;
  const memory = requests.get('memory') ?? 0;
  const midpoint = MAX_SCORE / 2;
  return nodes.map(
    (info) =>
      midpoint +
      Math.floor((midpoint + scoreBalance(info, cpu, memory) - scoreBalance(info, 0, 0)) / 2),
  );
};
