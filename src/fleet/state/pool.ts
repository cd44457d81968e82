import type { ResolvedOffering, ResolvedPool } from '../../hetzner/resolve-pool.ts';
import type { NodeDescription } from '../../pools/description.ts';
import { POOL_LABEL, pickLabels } from '../../pools/labels.ts';
import type { PoolPlan } from '../../pools/plan.ts';
import { RegistrationBackoff } from '../capacity/registration-backoff.ts';
import { hashLaunch, revisionOf, type Revision } from '../stored-labels.ts';
import { entriesOf, entryOf, type Entry } from '../stored-record.ts';
import { labelHistory, type LabelHistory } from './label-history.ts';
import { LearnedAllocatable } from './learned-allocatable.ts';
import { LearnedFeatures } from './learned-features.ts';
import type { MachineSpec, ServerMachine } from './machine.ts';

const MAX_LAUNCH_HISTORY = 20;

/** One declaration of a pool. It takes over from the one before what was learned and still holds. */
export class PoolState {
  readonly name: string;
  readonly revision: Revision;
  readonly registrations: RegistrationBackoff;
  readonly allocatable: LearnedAllocatable;
  readonly declaredFeatures: LearnedFeatures;
  /** By shape: the current one, and those that this process has seen before. */
  readonly descriptions: ReadonlyMap<string | undefined, NodeDescription>;
  /** The `hashLaunch` of its servers, one for each architecture. */
  readonly launchHashes: ReadonlySet<string>;
  /** Those of the earlier declarations that this process has seen, oldest first. */
  readonly launchHistory: readonly ReadonlySet<string>[];
  /** The declaration with which this process found the pool. */
  readonly first: PoolState;
  readonly #histories = new Map<string, LabelHistory>();
  #entries?: readonly Entry[];
  readonly plan: PoolPlan;
  readonly resolved: ResolvedPool;
  /** Without Node sync, no label can be added to a running Node. */
  readonly syncsNodes: boolean;

  constructor(plan: PoolPlan, resolved: ResolvedPool, syncsNodes: boolean, earlier?: PoolState) {
    this.plan = plan;
    this.resolved = resolved;
    this.syncsNodes = syncsNodes;
    this.name = plan.pool.name;
    this.revision = earlier?.plan === plan ? earlier.revision : revisionOf(plan.pool);
    const joinsAlike = earlier && joinSettings(earlier) === joinSettings(this);
    this.registrations = joinsAlike ? earlier.registrations : new RegistrationBackoff();
    const hasSameNodes =
      earlier?.revision.shape === this.revision.shape &&
      earlier.revision.userData === this.revision.userData;
    this.allocatable = hasSameNodes ? earlier.allocatable : new LearnedAllocatable();
    // The image and the user-data decide the kubelet's version and its feature gates.
    const hasSameKubelet = hasSameNodes && formatImageIds(earlier) === formatImageIds(this);
    this.declaredFeatures = hasSameKubelet ? earlier.declaredFeatures : new LearnedFeatures();
    this.descriptions = new Map(earlier?.descriptions).set(this.revision.shape, plan.description);
    const imageIds = new Set(resolved.offerings.flatMap(({ image }) => image?.id ?? []));
    this.launchHashes = new Set(imageIds.values().map((id) => hashLaunch(this.revision, id)));
    const superseded = earlier?.launchHashes.difference(this.launchHashes);
    this.launchHistory = [
      ...(earlier?.launchHistory ?? []),
      ...(superseded?.size ? [superseded] : []),
    ].slice(-MAX_LAUNCH_HISTORY);
    this.first = earlier && earlier.first.plan !== plan ? earlier.first : this;
  }

  /** Whether the provider, and not the autoscaler, removes the pool's nodes. */
  get consolidates(): boolean {
    return this.syncsNodes && this.plan.pool.replace.when.includes('underutilized');
  }

  /** The record that a server is launched with. */
  get entries(): readonly Entry[] {
    const { labels, serverLabels } = this.plan.pool;
    return (this.#entries ??= [
      ...entriesOf('launchLabel', this.plan.description.nodeLabels),
      ...entriesOf(
        'serverLabel',
        pickLabels({ ...serverLabels, ...labels }, (key) => key !== POOL_LABEL),
      ),
      ...this.resolved.firewalls.map((id) => entryOf('firewall', id)),
    ]);
  }

  labelHistory(spec: MachineSpec): LabelHistory {
    const key = `${spec.shape ?? ''} ${spec.record?.join('') ?? ''}`;
    const history = this.#histories.get(key) ?? labelHistory(spec, this.plan, this.descriptions);
    this.#histories.set(key, history);
    return history;
  }

  /** Undefined for a machine that the pool would no longer launch. */
  offeringOf(spec: MachineSpec): ResolvedOffering | undefined {
    const { serverType, location } = spec;
    const { isCompatible, isRecorded } = this.labelHistory(spec);
    if (!isCompatible || !(isRecorded || this.syncsNodes)) return undefined;
    return this.resolved.offerings.find(
      (offering) => offering.serverType === serverType && offering.location === location,
    );
  }

  hasCurrentUserData({ stored }: ServerMachine): boolean {
    return stored.userData === this.revision.userData;
  }
}

function formatImageIds({ resolved }: PoolState): string {
  return [...new Set(resolved.offerings.flatMap(({ image }) => image?.id ?? []))].join();
}

/** An edit to any of these can be the fix for servers that do not join. */
function joinSettings({ revision, plan: { pool } }: PoolState): string {
  return JSON.stringify([
    revision.userData,
    revision.networking,
    pool.network,
    pool.image,
    pool.firewalls,
  ]);
}
