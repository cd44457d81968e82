import type { Filter } from './filter.ts';

export const filterNodeName: Filter = ({ nodeName }) => {
  if (nodeName === '') return undefined;
  return ({ node }, failures) => {
    if (node.name !== nodeName) failures.push({ kind: 'node-name', nodeName });
  };
};
