import type { NodeDescription } from '../pools/description.ts';
import { RUN_MERGE_STEP, mergeStep, unitDropIn } from './merge-step.ts';
import type { NodeFile } from './pool-env.ts';

// Not /etc/default/kubelet: that is the package's, and dpkg stops at a prompt if it exists.
const MERGED_ENV = '/run/hcloud-pools-kubelet.env';

const PROGRAM = String.raw`
function emit(name, value) { args = args " --" name "=" value }

BEGIN {
  args = ENVIRON["KUBELET_EXTRA_ARGS"]
  read_command(ENVIRON["KUBELET_CONFIG_ARGS"] " " ENVIRON["KUBELET_KUBEADM_ARGS"] " " args, kubelet)
  read_kubelet_config(kubelet)
  emit("node-labels", ENVIRON["NODE_LABELS"])
  # The last such flag replaces all others, so it repeats the user's taints.
  if (ENVIRON["NODE_TAINTS"] != "")
    emit("register-with-taints", merge(last(kubelet["register-with-taints"]) "," ENVIRON["NODE_TAINTS"]))
  emit_settings(kubelet)
  gsub(/[\\"$\140]/, "\\\\&", args)
  print "KUBELET_EXTRA_ARGS=\"" args "\"" > "${MERGED_ENV}"
}
`;

/** Appends the pool's flags to the user's own `KUBELET_EXTRA_ARGS`, each time the kubelet starts. */
export function kubeadmFiles(description: NodeDescription): NodeFile[] {
  return [
    ...mergeStep(description, PROGRAM),
    unitDropIn('kubelet', [
      // systemd reads environment files anew for each command. Without this, the merge would see
      // its own last result instead of the user's current flags.
      `ExecStartPre=-/bin/rm -f ${MERGED_ENV}`,
      RUN_MERGE_STEP,
      `EnvironmentFile=-${MERGED_ENV}`,
    ]),
  ];
}
