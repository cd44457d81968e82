// A model of kube-scheduler. It shares no code with src/scheduling, whose decisions it checks.
import { POOL_LABEL, getLabels, getPriority, isPlaceholder, isTerminating } from './pod.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const MEBIBYTES = { Ki: 1 / 1024, Mi: 1, Gi: 1024, '': 1 / 2 ** 20 };

/** What the scheduler reads of a Node object. */
export function readSchedulerNode({ metadata, spec, status }) {
  const { cpu = '0', memory = '0' } = status.allocatable ?? {};
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    taints: spec.taints ?? [],
    isCordoned: spec.unschedulable === true,
    isReady: status.conditions[0].status === 'True',
    cpu: cpu.endsWith('m') ? parseFloat(cpu) : parseFloat(cpu) * 1000,
    memory: parseFloat(memory) * MEBIBYTES[memory.replace(/[\d.]/g, '')],
  };
}

function matchesExpression({ key, operator, values }, labels) {
  if (operator === 'Exists' || operator === 'DoesNotExist')
    return key in labels === (operator === 'Exists');
  return values.includes(labels[key]) === (operator === 'In');
}

export const matchesSelector = ({ matchLabels = {}, matchExpressions = [] }, labels) =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
  matchExpressions.every((expression) => matchesExpression(expression, labels));

const matchesTerms = (required, node) =>
  required?.nodeSelectorTerms.some((term) => matchesSelector(term, node.labels)) ?? true;

export const selectsNode = ({ pool, spec }, node) =>
  (!pool || node.labels[POOL_LABEL] === pool) &&
  matchesSelector({ matchLabels: spec?.nodeSelector }, node.labels) &&
  matchesTerms(spec?.affinity?.nodeAffinity?.[REQUIRED], node);

const toleratesTaint = ({ key, operator, value, effect }, taint) =>
  (!effect || effect === taint.effect) &&
  (!key || key === taint.key) &&
  (operator === 'Exists' || value === taint.value);

const toleratesNode = (pod, node) =>
  node.taints.every(
    (taint) =>
      taint.effect === 'PreferNoSchedule' ||
      pod.spec?.tolerations?.some((toleration) => toleratesTaint(toleration, taint)),
  );

const getTerms = (pod, kind) => pod.spec?.affinity?.[kind]?.[REQUIRED] ?? [];
const selectsPod = ({ labelSelector }, pod) => matchesSelector(labelSelector, getLabels(pod));
const sumOf = (pods, resource) => pods.reduce((sum, pod) => sum + pod[resource], 0);

/** An assignment of pods to Nodes. Changing it changes no pod, so it also serves for dry runs. */
export class Placement {
  constructor(nodes, pods, volumes) {
    this.volumes = volumes;
    this.podsByNode = new Map(nodes.map((node) => [node, []]));
    const byName = new Map(nodes.map((node) => [node.name, this.podsByNode.get(node)]));
    for (const pod of pods) byName.get(pod.node)?.push(pod);
  }

  /** Assigns `pod` to the feasible Node with the largest share of free CPU, and returns that Node. */
  schedule(pod) {
    const getFreeShare = (node) =>
      1 - (sumOf(this.podsByNode.get(node), 'cpu') + pod.cpu) / node.cpu;
    const feasible = [...this.podsByNode.keys()].filter((node) => this.fits(pod, node));
    const [best] = feasible.sort((a, b) => getFreeShare(b) - getFreeShare(a));
    this.podsByNode.get(best)?.push(pod);
    return best;
  }

  /** Removes the fewest placeholders that let `pod` fit on one Node, and returns them. */
  preempt(pod) {
    for (const [node, pods] of this.podsByNode) {
      const victims = [];
      for (const other of pods) {
        if (!isPlaceholder(other) || getPriority(other) >= getPriority(pod)) continue;
        victims.push(other);
        const remaining = pods.filter((each) => !victims.includes(each));
        this.podsByNode.set(node, remaining);
        if (this.fits(pod, node)) return victims;
      }
      this.podsByNode.set(node, pods);
    }
    return [];
  }

  fits(pod, node) {
    const neighbours = this.podsByNode.get(node);
    return (
      selectsNode(pod, node) &&
      toleratesNode(pod, node) &&
      sumOf(neighbours, 'cpu') + pod.cpu <= node.cpu &&
      sumOf(neighbours, 'memory') + pod.memory <= node.memory &&
      !(pod.hostPort && neighbours.some(({ hostPort }) => hostPort === pod.hostPort)) &&
      this.#reachesVolumes(pod, node) &&
      this.#satisfiesAffinity(pod, node) &&
      this.#satisfiesAntiAffinity(pod, node) &&
      this.#satisfiesSpread(pod, node)
    );
  }

  #reachesVolumes(pod, node) {
    return (pod.spec?.volumes ?? []).every(({ persistentVolumeClaim: claim }) => {
      const volume = claim && this.volumes.find((v) => v.spec.claimRef?.name === claim.claimName);
      return matchesTerms(volume?.spec.nodeAffinity?.required, node);
    });
  }

  #somePod(predicate) {
    for (const [node, pods] of this.podsByNode) {
      if (pods.some((pod) => predicate(pod, node))) return true;
    }
    return false;
  }

  #satisfiesAffinity(pod, node) {
    const terms = getTerms(pod, 'podAffinity');
    if (terms.length === 0) return true;
    if (terms.some(({ topologyKey }) => !(topologyKey in node.labels))) return false;
    const isTarget = (other) => terms.every((term) => selectsPod(term, other));
    // The first pod of a group that selects itself may go anywhere.
    if (!this.#somePod(isTarget)) return isTarget(pod);
    return terms.every((term) =>
      this.#somePod((other, host) => isTarget(other) && isSameDomain(term, node, host)),
    );
  }

  #satisfiesAntiAffinity(pod, node) {
    const repels = (source, target, host) =>
      getTerms(source, 'podAntiAffinity').some(
        (term) => isSameDomain(term, node, host) && selectsPod(term, target),
      );
    return !this.#somePod((other, host) => repels(pod, other, host) || repels(other, pod, host));
  }

  #satisfiesSpread(pod, node) {
    return (pod.spec?.topologySpreadConstraints ?? []).every((constraint) => {
      const { topologyKey, maxSkew, whenUnsatisfiable, nodeTaintsPolicy } = constraint;
      if (whenUnsatisfiable !== 'DoNotSchedule') return true;
      if (!(topologyKey in node.labels)) return false;
      const counts = new Map();
      for (const [host, pods] of this.podsByNode) {
        const domain = host.labels[topologyKey];
        if (domain === undefined || !selectsNode(pod, host)) continue;
        if (nodeTaintsPolicy === 'Honor' && !toleratesNode(pod, host)) continue;
        const matching = pods.filter(
          (each) => !isTerminating(each) && selectsPod(constraint, each),
        );
        counts.set(domain, (counts.get(domain) ?? 0) + matching.length);
      }
      const count = counts.get(node.labels[topologyKey]) + Number(selectsPod(constraint, pod));
      return count - Math.min(...counts.values()) <= maxSkew;
    });
  }
}

const isSameDomain = ({ topologyKey }, a, b) =>
  topologyKey in a.labels && a.labels[topologyKey] === b.labels[topologyKey];

/** By priority, and then in the order of creation. */
export const sortQueue = (pods) => pods.toSorted((a, b) => getPriority(b) - getPriority(a));
