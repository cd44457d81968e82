import { gunzipSync } from 'node:zlib';
import { parse, parseAllDocuments } from 'yaml';

// Shares no code with src/userdata, so that one cannot hide the other's mistake.

/** What Hetzner's metadata service sends, after the base64 and gzip that a server undoes. */
export function decodeUserData(userData) {
  if (!/^[\w+/]+=*$/.test(userData)) return userData;
  const bytes = Buffer.from(userData, 'base64');
  return (userData.startsWith('H4sI') ? gunzipSync(bytes) : bytes).toString();
}

/** Path → text of the files that our boot hook, or an Ignition config, puts on the node. */
export function filesIn(userData) {
  const text = decodeUserData(userData);
  if (!text.startsWith('{')) {
    const [, boundary] = /^.*boundary="(hcloud-pools-.+)"/.exec(text) ?? [];
    if (!boundary) return {};
    const written = text.split(`--${boundary}`)[1].matchAll(/^cat >(\S+) <<'(\w+)'\n([^]*?)^\2$/gm);
    return Object.fromEntries([...written].map(([, path, , content]) => [path, content]));
  }
  const contentOf = ({ source = '', compression } = {}) => {
    const data = source.slice(source.indexOf(',') + 1);
    if (!source.includes(';base64,')) return decodeURIComponent(data);
    const bytes = Buffer.from(data, 'base64');
    return (compression ? gunzipSync(bytes) : bytes).toString();
  };
  const files = JSON.parse(text).storage?.files ?? [];
  return Object.fromEntries(files.map(({ path, contents }) => [path, contentOf(contents)]));
}

/**
 * What the user-data has the kubelet register with, in the shape of a description's
 * `registration`. The user's own flags are in it only for Talos, which has no scripts to run.
 */
export function registrationIn(userData) {
  const text = decodeUserData(userData);
  const isTalos =
    /^["']?machine["']?:|^\{.*"machine":/m.test(text) && !/^(Content-|#!\/)/.test(text);
  if (isTalos) return talosRegistration(text);

  const files = filesIn(userData);
  const dropIn = Object.keys(files).find((path) => path.endsWith('.yaml.d/zz-hcloud-pools.yaml'));
  if (dropIn) {
    const lists = parse(files[dropIn]);
    return fromFlags({
      ...pairsIn(lists['kubelet-arg+'] ?? []),
      'node-labels': lists['node-label+'],
      'register-with-taints': lists['node-taint+'],
    });
  }
  if (!files['/etc/hcloud-pools/pool.env']) return fromFlags({});
  const variable = (name) =>
    new RegExp(`^${name}="(.*)"$`, 'm')
      .exec(files['/etc/hcloud-pools/pool.env'])[1]
      .replace(/\\(.)/g, '$1');
  return fromFlags({
    ...pairsIn(variable('KUBELET_ARGS').match(/(?<=--)\S+/g) ?? []),
    'node-labels': variable('NODE_LABELS'),
    'register-with-taints': variable('NODE_TAINTS'),
  });
}

/** The flags and the KubeletConfiguration that a Talos config gives the kubelet. */
export function talosKubelet(userData) {
  const documents = parseAllDocuments(decodeUserData(userData)).map((document) => document.toJS());
  const kubelet =
    documents.find((document) => document?.kind === 'KubeletConfig') ??
    documents.find((document) => document?.machine).machine.kubelet;
  return { flags: kubelet?.extraArgs ?? {}, config: kubelet?.config ?? kubelet?.extraConfig ?? {} };
}

function talosRegistration(text) {
  const { flags, config } = talosKubelet(text);
  return fromFlags(flags, config);
}

/** As in the kubelet, a flag replaces the config's value. */
function fromFlags(flags, config = {}) {
  const items = (name) => [flags[name] ?? []].flat().flatMap((list) => list.match(/[^,]+/g) ?? []);
  const map = (name, field) => (flags[name] ? pairsIn(items(name)) : (config[field] ?? {}));
  const taints = flags['register-with-taints']
    ? items('register-with-taints').map(
        (text) => /^(?<key>[^=:]+)=?(?<value>.*):(?<effect>\w+)$/.exec(text).groups,
      )
    : (config.registerWithTaints ?? []);
  return {
    labels: pairsIn(items('node-labels')),
    taints: taints.map(({ key, value = '', effect }) => ({ key, value, effect })),
    settings: {
      maxPods: flags['max-pods'] ? Number(flags['max-pods']) : config.maxPods,
      kubeReserved: map('kube-reserved', 'kubeReserved'),
      systemReserved: map('system-reserved', 'systemReserved'),
      evictionHard: map('eviction-hard', 'evictionHard'),
    },
  };
}

function pairsIn(items) {
  return Object.fromEntries(items.map((item) => /^([^=<]*)[=<]?(.*)$/.exec(item).slice(1)));
}
