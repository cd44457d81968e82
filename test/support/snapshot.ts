import { readNode } from '../../src/kubernetes/node.ts';
import { toSchedulingNode } from '../../src/scheduling/node-info.ts';
import { readPodInfo } from '../../src/scheduling/pod-info.ts';
import { ClusterSnapshot } from '../../src/scheduling/snapshot.ts';
import {
  readClaimInfo,
  readNamespaceInfo,
  readStorageClassInfo,
  readVolumeInfo,
} from '../../src/scheduling/storage.ts';

/** `objects` holds API objects by the plural name of their resource. */
export function createSnapshot(objects) {
  return ClusterSnapshot.create({
    nodes: objects.nodes.map((node) => toSchedulingNode(readNode(node))),
    pods: objects.pods?.map(readPodInfo) ?? [],
    volumes: objects.persistentvolumes?.map(readVolumeInfo),
    claims: objects.persistentvolumeclaims?.map(readClaimInfo),
    storageClasses: objects.storageclasses?.map(readStorageClassInfo),
    namespaces: objects.namespaces?.map(readNamespaceInfo),
  });
}
