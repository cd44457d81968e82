import {
  describeNode,
  type Delivery,
  type LabelsAndTaints,
  type NodeDescription,
} from '../pools/description.ts';
import type { OwnSettings } from '../pools/kubelet.ts';
import type { PoolPlan } from '../pools/plan.ts';
import type { Bootstrap, Config, Pool } from '../pools/pool.ts';
import { cloudInitWrapper, withoutLeadingBlanks } from './cloud-init.ts';
import { CannotAddError, UserDataError } from './error.ts';
import { formatOf } from './format.ts';
import { ignitionForms, ignitionWrapper } from './ignition.ts';
import { mismatchFinder } from './installer.ts';
import { JOIN_TOKEN, OVERSIZED_TOKEN, joinTokenTemplate } from './join-token.ts';
import { kubeadmFiles } from './kubeadm.ts';
import { findRegistration, omitDeclared } from './own-registration.ts';
import { settingsInText } from './own-settings.ts';
import { poolEnv, type NodeFile } from './pool-env.ts';
import { rancherDropIn, rancherFiles } from './rancher.ts';
import { readCloudInit, readableText } from './readable.ts';
import { encodingsOf, firstThatFits } from './size.ts';
import { readTalos } from './talos.ts';
import { unwrap } from './unwrap.ts';

const TAKES_JOIN_TOKEN: readonly Bootstrap[] = ['kubeadm', 'k3s', 'rke2'];

/** The ways to send one document. */
interface Sendable {
  /** The forms in which it can be sent alone, the preferred one first. */
  readonly forms: () => readonly string[];
  readonly withOurPart: (description: NodeDescription) => string;
}

/** The user's user-data, unpacked and parsed. */
interface Source extends Sendable {
  readonly reader: 'cloud-init' | 'Ignition' | 'Talos';
  /** Present when it has the placeholder. */
  readonly joinToken?: { readonly fill: (token: string) => Sendable; readonly largest: Sendable };
  readonly own: OwnSettings;
  readonly ownRegistration: LabelsAndTaints;
  readonly mismatchWith?: (description: NodeDescription) => string | undefined;
}

/** Sends as much of the pool as its user-data has room for, and describes the Node that results. */
export function planPool(config: Omit<Config, 'pools'>, pool: Pool): PoolPlan {
  const { own, ownRegistration, mismatchWith, joinToken } = sourceOf(pool.userData);
  if (joinToken && !TAKES_JOIN_TOKEN.includes(pool.bootstrap)) throw noJoinToken(pool.bootstrap);
  const plan = (delivery: Delivery, obstacle?: string): PoolPlan => {
    const description = describeNode(config, pool, delivery, own);
    const userData = renderUserData(description, pool.userData);
    const planned = {
      pool,
      description,
      userData,
      obstacle,
      mismatch: mismatchWith?.(description),
      undeclared: omitDeclared(ownRegistration, pool, config),
    };
    if (!joinToken) return planned;
    // What has no room for a token must fail now, and not at a launch.
    send(joinToken.largest, description);
    return { ...planned, userDataWith: (token) => send(joinToken.fill(token), description) };
  };
  let obstacle: string | undefined;
  for (const delivery of deliveriesOf(pool.bootstrap)) {
    try {
      return plan(delivery, obstacle);
    } catch (error) {
      if (!(error instanceof CannotAddError)) throw error;
      obstacle = error.message;
    }
  }
  return plan('nothing', obstacle);
}

/** The labels and taints that `userData` plainly sets. None if it is not valid, which `planPool` reports. */
export function readOwnRegistration(userData: Buffer): LabelsAndTaints {
  const source = sources.getOrInsertComputed(userData, sourceOrError);
  return source instanceof UserDataError ? { labels: {}, taints: [] } : source.ownRegistration;
}

function noJoinToken(bootstrap: Bootstrap): UserDataError {
  return new UserDataError(
    `the user-data has ${JOIN_TOKEN}, which works with \`bootstrap\` ${TAKES_JOIN_TOKEN.join(', ')} and not with ${bootstrap}: write a token in its place`,
  );
}

/** Only k3s and RKE2 can be given more labels without the merge step. */
function deliveriesOf(bootstrap: Bootstrap): Delivery[] {
  return bootstrap === 'k3s' || bootstrap === 'rke2' ? ['everything', 'labels'] : ['everything'];
}

/** The `user_data` for a pool's servers: the user's own, and what the kubelet is to register with. */
export function renderUserData(description: NodeDescription, userData: Buffer): string {
  const { bootstrap } = description;
  const source = sourceOf(userData);
  const { reader } = source;
  if (reader === 'Talos' && bootstrap !== 'talos') {
    throw new UserDataError(
      `the user-data is a Talos machine config, but bootstrap is ${bootstrap}: set \`bootstrap: talos\``,
    );
  }
  if (reader !== 'Talos' && bootstrap === 'talos') {
    throw new UserDataError(
      `the user-data is for ${reader}, but \`bootstrap: talos\` needs a Talos machine config`,
    );
  }
  return send(source, description);
}

function send({ forms, withOurPart }: Sendable, description: NodeDescription): string {
  return description.delivery === 'nothing' ? firstThatFits(forms()) : withOurPart(description);
}

// Hundreds of pools may share one buffer, which is then unpacked and parsed only once.
const sources = new WeakMap<Buffer, Source | UserDataError>();

function sourceOf(userData: Buffer): Source {
  const source = sources.getOrInsertComputed(userData, sourceOrError);
  if (source instanceof UserDataError) throw source;
  return source;
}

function sourceOrError(userData: Buffer): Source | UserDataError {
  try {
    return readSource(userData);
  } catch (error) {
    if (error instanceof UserDataError) return error;
    throw error;
  }
}

function readSource(userData: Buffer): Source {
  const { document, gzip } = unwrap(userData);
  const format = formatOf(document);
  if (format === 'talos') {
    if (joinTokenTemplate(document)) throw noJoinToken('talos');
    return {
      reader: 'Talos',
      forms: once(() => encodingsOf(document, gzip)),
      ...readTalos(document),
    };
  }
  if (format === 'ignition') {
    const read = (config: Buffer): string => readableText(JSON.parse(config.toString()));
    return { reader: 'Ignition', ...examine(document, read, forIgnition) };
  }
  const [bytes, isMime] = [withoutLeadingBlanks(document), format === 'mime'];
  const prepare = (each: Buffer): Sendable =>
    forCloudInit(each, isMime, each.equals(document) ? gzip : undefined);
  return {
    reader: 'cloud-init',
    ...examine(bytes, (each) => readCloudInit(each, isMime), prepare),
  };
}

function forIgnition(document: Buffer): Sendable {
  const wrap = ignitionWrapper(document);
  return {
    forms: once(() => ignitionForms(document)),
    withOurPart: (description) => wrap(filesFor(description)),
  };
}

function forCloudInit(document: Buffer, isMime: boolean, gzip: Buffer | undefined): Sendable {
  const wrap = cloudInitWrapper(document, isMime);
  return {
    forms: once(() => encodingsOf(document, gzip)),
    withOurPart: (description) => wrap(filesFor(description)),
  };
}

function examine(
  document: Buffer,
  read: (document: Buffer) => string,
  prepare: (document: Buffer) => Sendable,
): Omit<Source, 'reader'> {
  const sendable = prepare(document);
  const text = read(document);
  const template = joinTokenTemplate(document);
  const filled = template?.(OVERSIZED_TOKEN);
  if ((filled ? read(filled) : text).includes(JOIN_TOKEN)) {
    throw new UserDataError(
      `the user-data has ${JOIN_TOKEN} escaped or split over lines, where it cannot be replaced: write it as it is`,
    );
  }
  const joinToken = template &&
    filled && { fill: (token: string) => prepare(template(token)), largest: prepare(filled) };
  return {
    ...sendable,
    own: settingsInText(text),
    ownRegistration: findRegistration(text),
    mismatchWith: mismatchFinder(text),
    joinToken,
  };
}

function once<T>(compute: () => T): () => T {
  let result: T | undefined;
  return () => (result ??= compute());
}

function filesFor(description: NodeDescription): NodeFile[] {
  const { bootstrap, delivery } = description;
  if (delivery === 'labels') return [rancherDropIn(description)];
  return [poolEnv(description), ...(DISTRIBUTION_FILES[bootstrap]?.(description) ?? [])];
}

const DISTRIBUTION_FILES: Partial<Record<Bootstrap, (description: NodeDescription) => NodeFile[]>> =
  { kubeadm: kubeadmFiles, k3s: rancherFiles, rke2: rancherFiles };
