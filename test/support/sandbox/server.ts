import { randomUUID } from 'node:crypto';
import { copyFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { waitFor } from '../programs.ts';
import { IMAGE_FILES, imageBinds } from './image.ts';
import { startSandbox } from './sandbox.ts';

// cloud-init's Hetzner data source undoes base64 with this function, and cloud-init does the rest.
const SEED = `
import sys
from cloudinit import util
from cloudinit.sources.helpers import hetzner
decode = getattr(hetzner, "maybe_b64decode", None) or util.maybe_b64decode
open("/var/lib/cloud/seed/nocloud/user-data", "wb").write(decode(sys.stdin.buffer.read()))
`;

/** A sandbox in the part of a new server, which lasts until the test ends. */
export async function startServer(binds = {}) {
  const sandbox = await startSandbox({ files: IMAGE_FILES, binds });
  onTestFinished(async ({ task }) => {
    if (task.result.state === 'fail') console.error(sandbox.logs().slice(-6000));
    await sandbox.stop();
  });

  return {
    ...sandbox,
    /** Runs the stages of a boot, on user-data as Hetzner would hand it over. */
    async cloudInit(userData) {
      await sandbox.run(`/usr/bin/python3 -c '${SEED}'`, userData);
      await sandbox.run(`exec >>/run/shared/log 2>&1
        cloud-init init --local; cloud-init init
        cloud-init modules --mode=config; cloud-init modules --mode=final`);
    },
  };
}

/** A server with one way out: a Unix socket that leads to the test's API server. */
export async function startWorker(controlPlane, name = `server-${randomUUID().slice(0, 8)}`) {
  const server = await startServer(imageBinds());
  const port = Number(new URL(controlPlane.url).port);
  const bridge = createServer((socket) => {
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  }).listen(join(server.shared, 'api'));
  onTestFinished(() => bridge.close());

  const kubeconfig = controlPlane.kubeconfigFor(`system:node:${name}`, ['system:nodes']);
  copyFileSync(kubeconfig, join(server.shared, 'kubeconfig'));
  await server.run(`
    hostname ${name}
    # The kubelet would do this itself, while it renames a socket there, and now and then exit.
    mkdir -p /var/lib/kubelet
    mount --bind --make-shared /var/lib/kubelet /var/lib/kubelet
    systemd-run --socket-property=ListenStream=127.0.0.1:${port} \\
      /usr/lib/systemd/systemd-socket-proxyd /run/shared/api
    systemctl start containerd`);

  return {
    ...server,
    /** The Node, once the kubelet has reported all of its resources. */
    node: () =>
      waitFor('the Node', async () => {
        const node = await controlPlane.request('GET', `/api/v1/nodes/${name}`);
        return node.status.allocatable['ephemeral-storage'] && node;
      }),
  };
}
