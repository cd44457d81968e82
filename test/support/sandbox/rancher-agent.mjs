// Stands in for `k3s agent` and `rke2 agent`: merges options by their rules, and starts the kubelet.
// Usage: rancher-agent.mjs k3s|rke2 agent [OPTION]...
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { parse } from 'yaml';

const [product, , ...commandLine] = process.argv.slice(2);
const given = [...commandLine.join(' ').matchAll(/--([\w-]+)[= ](\S+)/g)];
const onCommandLine = (name) => given.filter((match) => match[1] === name).map((match) => match[2]);

// Drop-ins come in order of name. A key replaces the earlier value, unless it ends with "+".
const config = onCommandLine('config')[0] ?? `/etc/rancher/${product}/config.yaml`;
const dropIns = fs.readdirSync(`${config}.d`).sort();
const inFiles = {};
for (const file of [config, ...dropIns.map((name) => `${config}.d/${name}`)].filter(
  fs.existsSync,
)) {
  for (const [key, value] of Object.entries(parse(fs.readFileSync(file, 'utf8')))) {
    const name = key.replace(/\+$/, '');
    inFiles[name] = [name === key ? [] : (inFiles[name] ?? []), value].flat();
  }
}
const option = (name) => [...(inFiles[name] ?? []), ...onCommandLine(name)];

const taints = option('node-taint').map((text) => {
  const [, key, value, effect] = /^([^=:]+)=?(.*):(\w+)$/.exec(text);
  return { key, value, effect };
});
if (new Set(taints.map(({ key, effect }) => `${key}:${effect}`)).size < taints.length) {
  throw new Error('The same taint is given twice.');
}

const configFolder = `/var/lib/rancher/${product}/agent/etc/kubelet.conf.d`;
fs.mkdirSync(configFolder, { recursive: true });
const defaults = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  evictionHard: { 'nodefs.available': '5%', 'imagefs.available': '5%' },
  registerWithTaints: taints,
};
fs.writeFileSync(`${configFolder}/00-${product}-defaults.conf`, JSON.stringify(defaults));

// A kubelet-arg displaces the built-in flag of its name. Flags are passed sorted by name.
const extra = {};
for (const arg of option('kubelet-arg')) {
  const [, name, value] = /^(?:--)?([^=]+)=(.*)$/.exec(arg);
  if (name === 'config') fs.copyFileSync(value, `${configFolder}/10-cli-config.conf`);
  else (extra[name] ??= []).push(value);
}
const flags = {
  'config-dir': [configFolder],
  'cloud-provider': option('cloud-provider-name'),
  'node-labels': [option('node-label').join(',')],
  ...extra,
};
const args = Object.keys(flags)
  .sort()
  .flatMap((name) => flags[name].map((value) => `--${name}=${value}`));
process.exit(spawnSync('kubelet', args, { stdio: 'inherit' }).status);
