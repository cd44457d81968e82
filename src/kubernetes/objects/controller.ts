import type { V1ObjectMeta } from '@kubernetes/client-node';

export interface ControllerReference {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
}

export function readController(metadata: V1ObjectMeta): ControllerReference | undefined {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return owner && { kind: owner.kind, name: owner.name, uid: owner.uid };
}
