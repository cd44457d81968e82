import type { FilterFailure } from '../failure.ts';
import type { NodeInfo } from '../node-info.ts';
import type { PodInfo } from '../pod-info.ts';
import type { ClusterSnapshot } from '../snapshot.ts';

/** Appends each reason to reject the Node to `failures`. */
export type NodeCheck = (info: NodeInfo, failures: FilterFailure[]) => void;

/**
 * Does the work that is the same for every Node, as the scheduler's PreFilter does. Returns
 * undefined if the filter accepts every Node for `pod`.
 */
export type Filter = (pod: PodInfo, snapshot: ClusterSnapshot) => NodeCheck | undefined;
