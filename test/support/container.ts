import { chmodSync, existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempDir } from './cli.ts';
import { hasPrograms, hasRoot, startProgram } from './programs.ts';

/** Where the Node that runs the tests is found in a container. */
export const BASE_PATH = '/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin';

const ENTER = `
  root=$1 user=$2
  hostname "$3"
  shift 3
  mount --bind -o ro "$root" "$root"
  mount --rbind /dev "$root/dev"
  mount --rbind /proc "$root/proc"
  while [ "$1" != -- ]; do mount --bind -o "$3" "$1" "$root$2"; shift 3; done
  shift
  exec chroot --userspec="$user" --groups="\${user#*:}" "$root" "$@"`;

export function canRunContainers() {
  return hasPrograms('unshare', 'chroot') && hasRoot();
}

/**
 * As near to a container as can be without an engine: a read-only root with the host's programs,
 * Node and `mounts` (path inside → path outside), under its own user and host name. The network is
 * the host's, and `hosts` are further names for loopback. Only the mounts in `writable` can be written.
 */
export function startContainer({
  command,
  user,
  env,
  mounts,
  writable = [],
  hostname = 'test',
  hosts = [],
}) {
  const root = tempDir();
  chmodSync(root, 0o755);
  for (const folder of ['dev', 'proc', 'etc']) mkdirSync(join(root, folder));
  writeFileSync(join(root, 'etc/hosts'), `127.0.0.1 localhost ${hosts.join(' ')}\n`);

  const binds = Object.entries({
    ...Object.fromEntries(
      ['/usr', '/bin', '/sbin', '/lib', '/lib64'].filter(existsSync).map((path) => [path, path]),
    ),
    '/opt/node': dirname(dirname(realpathSync(process.execPath))),
    ...mounts,
  }).flatMap(([inside, outside]) => {
    const isFile = statSync(outside).isFile();
    mkdirSync(join(root, isFile ? dirname(inside) : inside), { recursive: true });
    if (isFile) writeFileSync(join(root, inside), '');
    return [outside, inside, writable.includes(inside) ? 'rw' : 'ro'];
  });

  return startProgram(
    'unshare',
    [
      '--mount',
      '--uts',
      'sh',
      '-ec',
      ENTER,
      'sh',
      root,
      user,
      hostname,
      ...binds,
      '--',
      ...command,
    ],
    { env: { PATH: BASE_PATH, HOME: '/', HCLOUD_ENDPOINT: 'http://127.0.0.1:1/v1', ...env } },
  );
}
