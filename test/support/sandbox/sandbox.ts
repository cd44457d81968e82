import { execFile, execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { hasPrograms, startProgram, waitFor } from '../programs.ts';

const PATH = '/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
const LOGS = ['console', 'log'];
const NAMESPACES = ['--mount', '--pid', '--net', '--uts', '--ipc', '--cgroup'];

const BASE_FILES = {
  '/etc/systemd/system/sysinit.target': '[Unit]\n',
  '/etc/systemd/system/basic.target': '[Unit]\n',
  '/etc/systemd/system/sockets.target': '[Unit]\n',
  '/etc/systemd/system/multi-user.target': '[Unit]\n',
  '/etc/systemd/system/service.d/log.conf':
    '[Service]\nStandardOutput=append:/run/shared/log\nStandardError=inherit\n',
};

/** For `describe.runIf`. */
export function hasSandbox(...programs) {
  if (process.getuid() !== 0) {
    process.stderr.write('Skipping: private namespaces need root.\n');
    return false;
  }
  return hasPrograms('unshare', 'nsenter', 'setpriv', 'findmnt', 'systemctl', ...programs);
}

/**
 * A real systemd in private namespaces, whose only network is its own loopback. `files` are path →
 * text, and `binds` are path → a path on the host, read-only. `shared` is its /run/shared.
 */
export async function startSandbox({ files = {}, binds = {} }) {
  const folder = fs.mkdtempSync(join(tmpdir(), 'sandbox-'));
  const shared = join(folder, 'shared');
  for (const name of ['scratch', 'shared']) fs.mkdirSync(join(folder, name));
  for (const name of LOGS) fs.writeFileSync(join(shared, name), '');
  for (const [path, text] of Object.entries({ ...BASE_FILES, ...files })) {
    const file = join(folder, 'files', path);
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(file, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }

  const cgroup = join(ownCgroup(), basename(folder));
  fs.mkdirSync(cgroup);
  const inCgroup = (group, ...command) => [
    '-c',
    'echo $$ >"$0/cgroup.procs" && exec "$@"',
    group,
    ...command,
  ];
  const boot = join(import.meta.dirname, 'boot.sh');
  const bindArgs = Object.entries(binds).flatMap(([path, source]) => [source, path]);
  const init = startProgram(
    'sh',
    inCgroup(cgroup, 'unshare', ...NAMESPACES, '--kill-child', 'sh', boot, folder, ...bindArgs),
  );

  let pid;
  /** Runs a shell script inside, and resolves with its output. */
  const run = async (script, input = '') => {
    const enter = ['nsenter', `--target=${pid}`, ...NAMESPACES, 'sh', '-ec', script];
    const result = promisify(execFile)('sh', inCgroup(join(cgroup, 'init.scope'), ...enter), {
      env: { PATH },
    });
    result.child.stdin.on('error', () => {}).end(input);
    return (await result).stdout;
  };
  const stop = async () => {
    await init.stop();
    await waitFor('the cgroup to empty', () => removeCgroup(cgroup));
    fs.rmSync(folder, { recursive: true });
  };

  try {
    await init.waitFor('systemd', async () => {
      // Only systemd enters this group, after the root has been switched.
      const members = fs.readFileSync(join(cgroup, 'init.scope/cgroup.procs'), 'utf8');
      pid = members.split('\n').find((member) => member && isSystemd(member));
      return pid && run('systemctl is-active multi-user.target');
    });
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    shared,
    run,
    stop,
    write: (path, bytes) => run(`mkdir -p ${dirname(path)}; cat >${path}`, bytes),
    logs: () => LOGS.map((name) => fs.readFileSync(join(shared, name), 'utf8')).join(''),
  };
}

const isSystemd = (pid) => fs.readFileSync(`/proc/${pid}/comm`, 'utf8') === 'systemd\n';

/** The sandbox gets a new group below this process's own, so any limits on the tests hold for it. */
function ownCgroup() {
  const mounts = execFileSync('findmnt', ['-nt', 'cgroup2', '-o', 'TARGET'], { encoding: 'utf8' });
  const [, path] = /^0::(.*)$/m.exec(fs.readFileSync('/proc/self/cgroup', 'utf8'));
  return join(mounts.split('\n')[0], path);
}

function removeCgroup(path) {
  for (const entry of fs.readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) removeCgroup(join(path, entry.name));
  }
  fs.rmdirSync(path);
  return true;
}
