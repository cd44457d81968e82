import type { NodeDescription } from '../pools/description.ts';
import { settingsAsFlags } from '../pools/kubelet.ts';
import { labelPairs } from '../pools/labels.ts';
import { formatTaint } from '../pools/taints.ts';
import { DROP_IN_NAME, RUN_MERGE_STEP, mergeStep, unitDropIn } from './merge-step.ts';
import type { NodeFile } from './pool-env.ts';

// k3s and RKE2 join config.yaml, its drop-ins and then the command line into one list for each
// option, and exit on a repeated taint. This rewrites our drop-in to suit what the user has set.
const PROGRAM = String.raw`
function add(key, value) { lists[key] = lists[key] (lists[key] == "" ? "" : ",") "\"" value "\"" }

# The command line comes after our file, but the kubelet gets its flags sorted by name, and reads
# "_" as "-". So that spelling comes last and wins, and it displaces no flag of k3s' own.
function emit(name, value) {
  if (kubelet[name] != "") gsub(/-/, "_", name)
  add("kubelet-arg", name "=" value)
}

function unit_command(    show, line, command, name) {
  show = "systemctl show --property=ExecStart --value \"$UNIT\""
  while ((show | getline line) > 0) {
    sub(/.*argv\[\]=/, "", line); sub(/ ; ignore_errors=.*/, "", line)
    while (match(line, /[$][{]?[A-Za-z0-9_]+[}]?/)) {
      name = substr(line, RSTART, RLENGTH); gsub(/[$}{]/, "", name)
      command = command substr(line, 1, RSTART - 1) ENVIRON[name]
      line = substr(line, RSTART + RLENGTH)
    }
    command = command line " "
  }
  return command
}

function emit_taints(theirs,    items, n, i, has, replace) {
  for (i = split(theirs, items, ","); i > 0; i--) has[identity(items[i])] = items[i]
  # A taint flag or config file of the kubelet's own replaces every node-taint.
  if (replace = (kubelet["register-with-taints"] != "")) theirs = last(kubelet["register-with-taints"])
  n = split(ENVIRON["NODE_TAINTS"], items, ",")
  for (i = 1; i <= n; i++)
    if (!(identity(items[i]) in has)) add("node-taint", items[i])
    else if (has[identity(items[i])] != items[i]) replace = 1
  if (n && replace) add("kubelet-arg", "register_with_taints=" merge(theirs "," ENVIRON["NODE_TAINTS"]))
}

BEGIN {
  product = ENVIRON["BOOTSTRAP"]
  read_command(unit_command(), command)
  config = ENVIRON[toupper(product) "_CONFIG_FILE"]
  if (config == "") config = last(command["c"] command["config"])
  if (config == "") config = "/etc/rancher/" product "/config.yaml"
  ours = config ".d/${DROP_IN_NAME}.yaml"

  n = split(config files_in(config ".d", "[.]ya?ml$"), files, "\n")
  for (i = 1; i <= n; i++) {
    if (files[i] == ours) continue
    taints = read_key(files[i], "node-taint", taints)
    args = read_key(files[i], "kubelet-arg", args)
  }
  read_flags(args command["kubelet-arg"], kubelet)
  read_kubelet_config(kubelet, files_in("/var/lib/rancher/" product "/agent/etc/kubelet.conf.d", "[.]conf$"))

  n = split(ENVIRON["NODE_LABELS"], labels, ",")
  for (i = 1; i <= n; i++) add("node-label", labels[i])
  # The user's own flag has displaced every node-label.
  if (kubelet["node-labels"] != "") emit("node-labels", ENVIRON["NODE_LABELS"])
  emit_taints(commas(taints command["node-taint"]))
  emit_settings(kubelet)

  system("mkdir -p " quoted(config ".d"))
  for (key in lists) print key "+: [" lists[key] "]" > ours
}
`;

/** For k3s and RKE2, which share their config format. */
export function rancherFiles(description: NodeDescription): NodeFile[] {
  const { bootstrap } = description;
  return [
    rancherDropIn(description),
    ...mergeStep(description, PROGRAM),
    // systemd applies `k3s-.service.d` to k3s-agent, and to any other name after the dash.
    ...[bootstrap, `${bootstrap}-`].map((unit) => unitDropIn(unit, [RUN_MERGE_STEP])),
  ];
}

/** Without the merge step, it must hold no taint that the user may have set. */
export function rancherDropIn({ bootstrap, registration }: NodeDescription): NodeFile {
  const lists = {
    'node-label': labelPairs(registration.labels),
    'node-taint': registration.taints.map(formatTaint),
    'kubelet-arg': settingsAsFlags(registration.settings),
  };
  return {
    path: `/etc/rancher/${bootstrap}/config.yaml.d/${DROP_IN_NAME}.yaml`,
    text: Object.entries(lists)
      .filter(([, list]) => list.length > 0)
      .map(([key, list]) => `${key}+: ${JSON.stringify(list)}\n`)
      .join(''),
  };
}
