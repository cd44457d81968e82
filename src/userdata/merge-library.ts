/**
 * The awk functions that read the user's own kubelet settings on the node, where they first
 * exist. POSIX awk, because Flatcar and Fedora CoreOS have no Python. Lists are strings, with a
 * newline before each item. Parameters after the wide gap are local variables.
 */
export const MERGE_LIBRARY = String.raw`
function last(list) { sub(/.*\n/, "", list); return list }
function commas(list) { gsub(/\n/, ",", list); return list }
function quoted(text) { gsub(/'/, "'\"'\"'", text); return "'" text "'" }

# A taint is known by its key and effect, and a reservation by its key.
function identity(item) { sub(/[=<][^:]*/, "", item); return item }

# A comma-separated list in which the last item of each identity is left.
function merge(list,    items, i, seen, merged) {
  for (i = split(list, items, ","); i > 0; i--)
    if (items[i] != "" && !seen[identity(items[i])]++) merged = "," items[i] merged
  return substr(merged, 2)
}

# Collects name=value, --name=value and --name value in flags[name].
function read_flags(list, flags,    words, n, i, name, value) {
  n = split(list, words, "\n")
  for (i = 1; i <= n; i++) {
    name = value = words[i]
    if (sub(/=.*/, "", name)) sub(/[^=]*=/, "", value)
    else if (name ~ /^-/ && words[i + 1] !~ /^-/) value = words[++i]
    else continue
    sub(/^--?/, "", name); gsub(/_/, "-", name)
    flags[name] = flags[name] "\n" value
  }
}

function read_command(command, flags) {
  gsub(/["']/, "", command); gsub(/[ \t\r]+/, "\n", command)
  read_flags(command, flags)
}

function files_in(folder, pattern,    ls, name, list) {
  if (folder == "") return ""
  ls = "ls -d " quoted(folder) "/* 2>/dev/null"
  while ((ls | getline name) > 0) if (tolower(name) ~ pattern) list = list "\n" name
  close(ls)
  return list
}

# The scalars under a key of a YAML or JSON file. They replace the list, or under "key+" add to it.
# An empty item marks the start of each map in a list, when "marks" is set.
function read_key(file, key, list, marks,    text, line, indent, depth, plain) {
  if (file == "") return list
  while ((getline line < file) > 0) {
    gsub(/\357\273\277/, "", line); gsub(/[\t\r]/, " ", line); gsub(/\\u003c/, "<", line)
    sub(/(^| )#.*/, "", line)
    if (line ~ /[^ ]/) text = text "\n" line
  }
  close(file)
  while (match(text, "[\n{,] *[\"']?" key "[+]?[\"']? *:")) {
    line = substr(text, RSTART + 1, RLENGTH - 1); text = substr(text, RSTART + RLENGTH)
    if (line !~ /[+]/) list = ""
    indent = match(line, /[^ ]/)
    for (depth = 0; text != ""; text = substr(text, RLENGTH + 1)) {
      plain = depth ? "[^]},: \n]" : "[^: \n]"
      if (match(text, /^\n */)) { if (!depth && RLENGTH <= indent && text !~ /^\n *- /) break }
      else if (match(text, /^([ :]+|[&|>][^ \n]*)/)) continue
      else if (match(text, /^[]},]/)) { if (!depth) break; if (text !~ /^,/) depth-- }
      else if (match(text, /^([[{]|- )/)) { if (text !~ /^-/) depth++; if (marks) list = list "\n" }
      else if (match(text, /^("[^"]*"|'[^']*')/)) list = list "\n" substr(text, 2, RLENGTH - 2)
      else if (match(text, "^(:?" plain ")*:?[^]},: \n]")) list = list "\n" substr(text, 1, RLENGTH)
      else break
    }
  }
  return list
}

# Fills in kubelet[flag] from the kubelet's config files, where no flag replaces their value.
function read_kubelet_config(kubelet, more,    files, n, i, taints, kube, reserved, hard) {
  n = split(last(kubelet["config"]) more files_in(last(kubelet["config-dir"]), "[.]conf$"), files, "\n")
  for (i = 1; i <= n; i++) {
    if (files[i] ~ /00-(k3s|rke2)-defaults/) continue
    taints = read_key(files[i], "registerWithTaints", taints, 1)
    kube = kube pairs(read_key(files[i], "kubeReserved"), "=")
    reserved = reserved pairs(read_key(files[i], "systemReserved"), "=")
    hard = hard pairs(read_key(files[i], "evictionHard"), "<")
  }
  if (kubelet["register-with-taints"] == "") kubelet["register-with-taints"] = taint_list(taints)
  if (kubelet["kube-reserved"] == "") kubelet["kube-reserved"] = kube
  if (kubelet["system-reserved"] == "") kubelet["system-reserved"] = reserved
  if (kubelet["eviction-hard"] == "") kubelet["eviction-hard"] = hard
}

function pairs(list, sign,    items, n, i, out) {
  n = split(list, items, "\n")
  for (i = 2; i < n; i += 2) out = out "," items[i] sign items[i + 1]
  return out
}

function taint_list(list,    items, n, i, field, out) {
  n = split(list "\n", items, "\n")
  for (i = 1; i <= n; i++) {
    if (items[i] != "") { field[items[i]] = items[i + 1]; i++; continue }
    if (field["key"] != "") out = out "," field["key"] "=" field["value"] ":" field["effect"]
    split("", field)
  }
  return out
}

# Hands emit() each setting: the defaults, then the user's entries, then those the pool declares.
function emit_settings(kubelet,    whole, declared, name) {
  read_command(ENVIRON["KUBELET_ARGS"], whole); read_command(ENVIRON["DECLARED_ARGS"], declared)
  for (name in whole)
    if (name == "max-pods") emit(name, last(whole[name]))
    else emit(name, merge(commas(whole[name] "," kubelet[name] declared[name])))
}
`;
