import { describe, expect, it } from 'vitest';
import { readDisruptionBudget } from '../../src/kubernetes/objects/budget.ts';
import { readClusterPod } from '../../src/kubernetes/objects/pod.ts';
import { readWorkload } from '../../src/kubernetes/objects/workload.ts';

describe('readClusterPod', () => {
  const createOwner = (kind, controller) => ({ kind, name: 'web', uid: 'u', controller });

  it.each([
    [{}, { isDaemon: false, isPlaceholder: false, runsToCompletion: false, detached: undefined }],
    [{ ownerReferences: [createOwner('DaemonSet', true)] }, { isDaemon: true }],
    [{ ownerReferences: [createOwner('DaemonSet')] }, { isDaemon: false, controller: undefined }],
    [{ annotations: { 'kubernetes.io/config.mirror': 'a' } }, { isDaemon: true }],
    [{ labels: { 'hcloud-pools/spare': 'web' } }, { isPlaceholder: true }],
    [
      { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'on-completion' } },
      { safeToEvict: 'on-completion' },
    ],
    [{ deletionTimestamp: '1970-01-01T00:00:30Z' }, { deletionDeadline: 30_000 }],
    [{ deletionTimestamp: new Date(30_000) }, { deletionDeadline: 30_000 }],
    [
      { labels: { 'hcloud-pools/detached': 'abc' }, ownerReferences: [createOwner('Deployment')] },
      { detached: { templateHash: 'abc', deploymentName: 'web' } },
    ],
  ])('reads the metadata %j', (metadata, expected) => {
    expect(readClusterPod({ metadata, spec: { containers: [] } })).toMatchObject(expected);
  });

  it.each([
    ['Always', false],
    ['OnFailure', true],
    ['Never', true],
  ])('with restartPolicy %s, runsToCompletion is %s', (restartPolicy, expected) => {
    const pod = readClusterPod({ spec: { restartPolicy, containers: [] } });
    expect(pod.runsToCompletion).toBe(expected);
  });
});

describe('readWorkload', () => {
  it.each([
    [{ type: 'RollingUpdate', rollingUpdate: { maxSurge: '1%' } }, true],
    [{ type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } }, true],
    [{ type: 'RollingUpdate', rollingUpdate: { maxSurge: '0%' } }, false],
    [{ type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } }, false],
    [{ type: 'Recreate' }, false],
  ])('with the strategy %j, maySurge is %s', (strategy, expected) => {
    expect(readWorkload('Deployment', { spec: { strategy } }).maySurge).toBe(expected);
  });

  const ONE_OUTDATED = { updatedReplicas: 2 };
  const PAST_DEADLINE = [{ type: 'Progressing', reason: 'ProgressDeadlineExceeded' }];
  it.each([
    ['Deployment', {}, {}, false],
    ['Deployment', {}, { observedGeneration: 1 }, true],
    ['Deployment', {}, ONE_OUTDATED, true],
    ['Deployment', { paused: true }, ONE_OUTDATED, false],
    ['Deployment', {}, { ...ONE_OUTDATED, conditions: PAST_DEADLINE }, false],
    ['StatefulSet', {}, {}, false],
    ['StatefulSet', {}, ONE_OUTDATED, true],
    ['StatefulSet', { updateStrategy: { type: 'OnDelete' } }, ONE_OUTDATED, false],
    ['StatefulSet', { updateStrategy: { rollingUpdate: { partition: 1 } } }, ONE_OUTDATED, false],
    ['ReplicaSet', {}, { observedGeneration: 1 }, false],
  ])('a %s with spec %j and status %j has isRollingOut %s', (kind, spec, status, expected) => {
    const workload = readWorkload(kind, {
      metadata: { generation: 2 },
      spec,
      status: { observedGeneration: 2, replicas: 3, updatedReplicas: 3, ...status },
    });
    expect(workload.isRollingOut).toBe(expected);
  });

  it.each([
    ['pods "web-1" is forbidden: exceeded quota: pods, requested: pods=1', true],
    ['admission webhook "policy" denied the request', false],
  ])('reads the ReplicaFailure %j as isOverQuota: %s', (message, isOverQuota) => {
    const status = { conditions: [{ type: 'ReplicaFailure', status: 'True', message }] };
    expect(readWorkload('ReplicaSet', { status })).toMatchObject({ isOverQuota });
  });
});

describe('readDisruptionBudget', () => {
  it.each([
    [2, 1],
    [1, 0],
  ])('with observedGeneration %i of 2, allows %i disruptions', (observedGeneration, expected) => {
    const budget = readDisruptionBudget({
      metadata: { generation: 2 },
      status: { observedGeneration, disruptionsAllowed: 1 },
    });
    expect(budget.disruptionsAllowed).toBe(expected);
  });
});
