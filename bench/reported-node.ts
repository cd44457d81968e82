import { createHash } from 'node:crypto';
import { aNode } from '../test/support/fake-kubernetes.ts';
import { cloudLabels, kubeletLabels, resourcesOf } from '../test/support/real-node.ts';

/** A kubelet reports up to 50 images, which make up most of a real Node's size. */
const images = Array.from({ length: 50 }, (_, i) => {
  const digest = createHash('sha256').update(String(i)).digest('hex');
  const name = `registry.example.com/team/image-${i}`;
  return { names: [`${name}@sha256:${digest}`, `${name}:v1`], sizeBytes: 1e8 };
});

/** The server's Node, as large as one that has been at work for a while. */
export const reportedNode = (server, { labels, taints }) =>
  aNode(server, {
    labels: { ...kubeletLabels(server), ...cloudLabels(server), ...labels },
    taints,
    status: { ...resourcesOf(server, {}), images },
  });
