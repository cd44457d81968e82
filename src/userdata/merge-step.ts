import type { NodeDescription } from '../pools/description.ts';
import { MERGE_LIBRARY } from './merge-library.ts';
import { POOL_ENV, assignment, kubeletArgs, type NodeFile } from './pool-env.ts';

const SCRIPT = '/etc/hcloud-pools/merge.sh';
const PROGRAM = '/etc/hcloud-pools/merge.awk';

/** A failure must not keep the server from joining: Node sync repairs what is missing. */
export const RUN_MERGE_STEP = `ExecStartPre=-/bin/sh ${SCRIPT} %n`;

/** Sorts after the drop-ins of packages and users. */
export const DROP_IN_NAME = 'zz-hcloud-pools';

export function unitDropIn(unit: string, lines: readonly string[]): NodeFile {
  return {
    path: `/etc/systemd/system/${unit}.service.d/${DROP_IN_NAME}.conf`,
    text: ['[Service]', ...lines, ''].join('\n'),
  };
}

/**
 * The step that systemd runs just before the kubelet starts, when the user's own settings are in
 * place. `program` is awk that defines `emit(name, value)` and a BEGIN block.
 */
export function mergeStep(description: NodeDescription, program: string): NodeFile[] {
  const script = [
    'set -a',
    `. ${POOL_ENV}`,
    `export ${assignment('DECLARED_ARGS', kubeletArgs(description.registration.declared))}`,
    `BOOTSTRAP=${description.bootstrap} UNIT="$1" LC_ALL=C exec awk -f ${PROGRAM}`,
    '',
  ];
  // Comments and indentation would come out of the user's 32 KiB.
  const compact = (MERGE_LIBRARY + program).replace(/^ *(#.*)?\n|^ +/gm, '');
  return [
    { path: SCRIPT, text: script.join('\n') },
    { path: PROGRAM, text: compact },
  ];
}
