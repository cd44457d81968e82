import type { Server } from '../../hetzner/schemas.ts';
import type { Labels } from '../../pools/labels.ts';
import type { Failure } from '../capacity/failure.ts';
import { DURATIONS } from '../durations.ts';
import type { Stored } from '../stored-labels.ts';
import type { ReplacementProgress } from './replacement.ts';

/** An autoscaler, or a person with grpcurl, who has asked for a machine or for its deletion. */
export interface Requester {
  /** Once this is false, what has not been sent to Hetzner for it is dropped. */
  isRequestActive(): boolean;
  /** Whether its purchases belong to a command that lowers the pool's cost. */
  readonly lowersCost?: boolean;
}

/** What decides which node group a machine is in. */
export interface MachineSpec {
  /** The hash of its Node labels, taints and kubelet settings. */
  readonly shape?: string;
  /** Its server's record of what we gave it, which tells an added label from a changed one. */
  readonly record?: Stored['record'];
  readonly serverType: string;
  readonly location: string;
}

interface MachineBase {
  /** The server's name. Hetzner keeps names unique, which makes a create safe to repeat. */
  readonly name: string;
  readonly pool: string;
  readonly spec: MachineSpec;
  /** Absent when this process did not launch it, and found it in a listing. */
  readonly requester?: Requester;
  /** The id of the server that it was bought to replace, which may have gone since. */
  readonly replaces?: number;
  /** When it was requested, or found. This and every other time here is monotonic. */
  readonly knownSince: number;
}

/** A machine that has no server, as far as we know. */
export interface RequestedMachine extends MachineBase {
  readonly server?: undefined;
  /** The stored labels that say why it is bought. */
  readonly purposeLabels?: Labels;
  readonly phase:
    | { readonly name: 'pending' }
    /** The create has been sent, so Hetzner may have made the server. */
    | { readonly name: 'creating' }
    | { readonly name: 'failed'; readonly failure: Failure; readonly since: number };
}

export interface ServerMachine extends MachineBase {
  readonly server: Server;
  readonly stored: Stored;
  readonly phase:
    /** Being built, or booting. It has had no Node. */
    | { readonly name: 'provisioning' }
    /** A Node has its name or its providerID, and has not been Ready with that providerID. */
    | { readonly name: 'registered'; readonly providerID: string; readonly since: number }
    | { readonly name: 'ready' }
    /** Hetzner is deleting the server, or it has our mark for deletion. */
    | { readonly name: 'deleting' };
  readonly createdAt: number;
  /** Absent while Hetzner builds the server. */
  readonly startedAt?: number;
  /** The create's actions, which alone can say why a server has vanished. */
  readonly actionIds?: readonly number[];
  /** Since when every loop of the autoscaler has gone through the Nodes without this one's. */
  readonly nodelessSince?: number;
  /** The last attempt to delete the server, if that failed. */
  readonly deleteFailure?: { readonly cause: string; readonly at: number };
  /** The last attempt to apply an edit to the server, if that was refused. */
  readonly updateFailure?: { readonly cause: string; readonly at: number };
  /** Present while its Node has not been Ready for long. `since` is a date. */
  readonly dead?: { readonly since: number; readonly noticedAt: number };
  /** A replacement that is losing that mark takes its place within `max` at once, before another can. */
  readonly isBeingPromoted?: boolean;
  readonly replacement?: ReplacementProgress;
}

/** One record from the request until the server is gone. docs/design/architecture.md draws its phases. */
export type Machine = RequestedMachine | ServerMachine;

/** Only a server that we launched has a record of its user-data. */
export function isAdopted(machine: ServerMachine): boolean {
  return machine.stored.userData === undefined;
}

/** The date from which its present disk counts. Its billed hour counts from `server.created`. */
export function getLaunchDate({ server, stored }: ServerMachine): number {
  return stored.rebuiltAt ?? server.created;
}

/** From the end of its drain until Hetzner has rebuilt it. Any Node that it has is the old one. */
export function isAwaitingRebuild(machine: Machine): boolean {
  const step = machine.server && machine.stored.rebuild?.step;
  return step !== undefined && step !== 'booting';
}

export function isBuilding(machine: ServerMachine): boolean {
  return machine.phase.name === 'provisioning' && machine.startedAt === undefined;
}

/** For how long the machine has been seen without a Node. The count begins anew when it starts. */
export function nodelessFor({ nodelessSince }: ServerMachine, now: number): number {
  return now - (nodelessSince ?? now);
}

/** Whether pods can be expected to run on it soon, and cannot yet. This ends, whatever happens. */
export function isBooting(machine: Machine, now: number): boolean {
  if (!machine.server) return machine.phase.name !== 'failed';
  if (machine.phase.name === 'ready' || machine.phase.name === 'deleting') return false;
  return machine.startedAt === undefined
    ? nodelessFor(machine, now) < DURATIONS.longestBuild
    : now - machine.startedAt < DURATIONS.longestBoot;
}
