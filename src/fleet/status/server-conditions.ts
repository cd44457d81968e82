import { DRAIN_ANNOTATION, isBeingRemoved } from '../../kubernetes/node.ts';
import { dateOf } from '../../time/clock.ts';
import type { FleetState } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import { NODE_UNREADABLE } from '../lifecycle/delete-guard.ts';
import { noNodeMessage } from '../lifecycle/registration.ts';
import { PROTECTED } from '../lifecycle/termination.ts';
import { providerIdOf } from '../provider-id.ts';
import { isBuilding, nodelessFor, type ServerMachine } from '../state/machine.ts';
import { isRemoval } from '../state/replacement.ts';
import type { Condition } from './condition.ts';

type Finding = Omit<Condition, 'pool' | 'server'>;

export function serverConditions(machine: ServerMachine, state: FleetState): Condition[] {
  const isStaying = machine.phase.name !== 'deleting';
  const findings = [
    refusedDelete(machine, state),
    isStaying && (unmatched(machine, state) ?? outOfService(machine, state)),
    isStaying && findDuplicateNodes(machine, state),
    isStaying && refusedUpdate(machine, state),
    replacement(machine),
  ];
  return findings.flatMap((each) =>
    each ? { ...each, pool: machine.pool, server: machine.name } : [],
  );
}

function refusedDelete(machine: ServerMachine, { clock }: FleetState): Finding | undefined {
  const { name, phase, deleteFailure: failure, server } = machine;
  if (!failure) return undefined;
  const isProtected = failure.cause === PROTECTED;
  const isWanted =
    phase.name === 'deleting' || clock.monotonic() - failure.at < DURATIONS.refusedDelete;
  if (isProtected ? !server.protection.delete : !isWanted) return undefined;
  if (failure.cause === NODE_UNREADABLE) {
    const message = `the delete of server ${name} is postponed: ${failure.cause}`;
    const action = "Check the API server, and the provider's permissions on Nodes and pods";
    return { reason: 'DeleteRefused', severity: 'error', message, action };
  }
  return {
    reason: 'DeleteRefused',
    severity: 'error',
    message: `Hetzner refuses to delete server ${name}: ${failure.cause}`,
    action: isProtected
      ? "Disable the server's delete protection"
      : "See the server in Hetzner's console",
  };
}

function refusedUpdate(
  { name, updateFailure }: ServerMachine,
  { clock }: FleetState,
): Finding | undefined {
  return (
    updateFailure && {
      reason: 'UpdateRefused',
      severity: 'warning',
      message: `server ${name} cannot be updated in place: ${updateFailure.cause}`,
      action: "See its firewalls and labels in Hetzner's console",
      retryAt: dateOf(clock, updateFailure.at + DURATIONS.refusedUpdate),
    }
  );
}

function unmatched(machine: ServerMachine, { clock }: FleetState): Finding | undefined {
  const { name, phase, server } = machine;
  const now = clock.monotonic();
  if (machine.nodelessSince !== undefined) {
    const usual = isBuilding(machine) ? DURATIONS.longestBuild : DURATIONS.longestBoot;
    if (nodelessFor(machine, now) <= usual) return undefined;
    return { reason: 'NoNode', severity: 'error', message: noNodeMessage(machine) };
  }
  if (phase.name !== 'registered' || phase.providerID === providerIdOf(server.id)) return undefined;
  // The cloud controller fills in an empty providerID soon after registration.
  if (phase.providerID === '' && now - phase.since < DURATIONS.longestBoot) return undefined;
  const has = phase.providerID ? `providerID ${phase.providerID}` : 'no providerID';
  return {
    reason: 'ProviderIDMismatch',
    severity: 'error',
    message: `Node ${name} has ${has} instead of ${providerIdOf(server.id)}, so the autoscaler cannot match it to its server`,
    action:
      'Run the Hetzner cloud controller, and start the kubelet with --cloud-provider=external ' +
      '(k3s and RKE2: also disable their own cloud controller)',
  };
}

function findDuplicateNodes({ server }: ServerMachine, state: FleetState): Finding | undefined {
  const node = state.nodeOf(server);
  if (!node?.duplicates?.length) return undefined;
  return {
    reason: 'DuplicateProviderID',
    severity: 'warning',
    message: `the Node of server ${server.name} is ${node.name}, so other Nodes with providerID ${providerIdOf(server.id)} are ignored: ${node.duplicates.join(', ')}`,
    action: 'Find out which kubelet registered each Node, and delete the wrong one',
  };
}

function outOfService(machine: ServerMachine, state: FleetState): Finding | undefined {
  const { name, dead, server } = machine;
  const isOff = server.status === 'off' && !isBuilding(machine);
  if (dead) {
    const since = new Date(dead.since).toISOString();
    const outage = state.isNodeOutage()
      ? ". Many of the cluster's Nodes are not Ready, which indicates an outage, so no replacement is bought"
      : '';
    return {
      reason: 'NodeNotReady',
      severity: 'error',
      message: `the Node of server ${name} has not been Ready since ${since}${isOff ? ', and the server is powered off' : ''}${outage}`,
      action: 'It is billed. Repair it, or annotate the Node with hcloud-pools/replace=true',
    };
  }
  if (isOff) {
    const action = 'It is billed. Power it on, or delete it';
    return {
      reason: 'PoweredOff',
      severity: 'warning',
      message: `server ${name} is powered off`,
      action,
    };
  }
  const node = state.nodeOf(server)?.status;
  const isDraining = DRAIN_ANNOTATION in (node?.annotations ?? {});
  // The autoscaler cordons a Node that it removes (--cordon-node-before-terminating).
  if (!node?.cordoned || isDraining || isBeingRemoved(node)) return undefined;
  return {
    reason: 'NodeCordoned',
    severity: 'info',
    message: `the Node of server ${name} is cordoned, and still counts toward min and max`,
    action: 'Uncordon it, or annotate it with hcloud-pools/replace=true',
  };
}

/** A server that only waits is counted in its pool's condition. */
function replacement({ name, replacement: progress }: ServerMachine): Finding | undefined {
  if (!progress || progress.step === 'waiting') return undefined;
  const { reason, step, detail, action, retryAt } = progress;
  const subject = `server ${name} (${reason})`;
  const verb = isRemoval(reason) ? 'removed' : 'replaced';
  return step === 'blocked'
    ? {
        reason: 'ReplacementBlocked',
        severity: 'warning',
        message: `${subject} cannot be ${verb}: ${detail}`,
        action,
        retryAt,
      }
    : {
        reason: 'Replacing',
        severity: 'info',
        message: `${subject} is being ${verb}: ${detail}`,
        action,
      };
}
