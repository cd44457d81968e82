import { findBlockingTaints } from '../tolerations.ts';
import type { Filter } from './filter.ts';

export const filterTaints: Filter =
  ({ tolerations }) =>
  ({ node }, failures) => {
    for (const taint of findBlockingTaints(tolerations, node.taints))
      failures.push({ kind: 'taint', taint });
  };
