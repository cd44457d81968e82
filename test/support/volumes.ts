import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';

/**
 * The files of a pod's volume, by name. `read(kind, name)` gives a Secret or a ConfigMap. As in the
 * kubelet, a later source of a projected volume wins.
 */
export async function filesOf(volume, read) {
  const files = {};
  for (const { secret, configMap } of volume.projected?.sources ?? [volume]) {
    const { name, secretName, items } = secret ?? configMap;
    const { data = {} } = await read(secret ? 'Secret' : 'ConfigMap', name ?? secretName);
    for (const { key, path } of items ?? Object.keys(data).map((key) => ({ key, path: key }))) {
      files[path] = Buffer.from(data[key], secret ? 'base64' : 'utf8');
    }
  }
  return files;
}

/** Fills or updates a folder as the kubelet does, by swapping the link `..data`. */
export function writeVolume(folder, files, { mode = 0o644, group }) {
  const version = `..${randomUUID()}`;
  const at = (...names) => join(folder, ...names);
  const previous = fs.existsSync(at('..data')) && fs.realpathSync(at('..data'));
  fs.chmodSync(folder, 0o755);
  fs.mkdirSync(at(version));
  for (const [name, content] of Object.entries(files)) {
    fs.writeFileSync(at(version, name), content, { mode });
    fs.chownSync(at(version, name), 0, group);
  }
  fs.symlinkSync(version, at('..data_tmp'));
  fs.renameSync(at('..data_tmp'), at('..data'));
  const linked = fs.readdirSync(folder).filter((name) => !name.startsWith('..'));
  for (const name of linked.filter((name) => !(name in files))) fs.unlinkSync(at(name));
  for (const name of Object.keys(files).filter((name) => !linked.includes(name))) {
    fs.symlinkSync(join('..data', name), at(name));
  }
  if (previous) fs.rmSync(previous, { recursive: true });
}
