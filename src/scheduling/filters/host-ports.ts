import { ANY_HOST_IP, type HostPort } from '../pod-constraints.ts';
import type { Filter } from './filter.ts';

const isConflict = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port &&
  a.protocol === b.protocol &&
  (a.ip === b.ip || a.ip === ANY_HOST_IP || b.ip === ANY_HOST_IP);

export const filterHostPorts: Filter = ({ constraints: { hostPorts } }) => {
  if (hostPorts.length === 0) return undefined;
  return ({ pods }, failures) => {
    for (const hostPort of hostPorts) {
      const otherPod = pods.find(({ constraints }) =>
        constraints.hostPorts.some((other) => isConflict(hostPort, other)),
      );
      if (otherPod) failures.push({ kind: 'host-port', hostPort, otherPod });
    }
  };
};
