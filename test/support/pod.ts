import { chmodSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { tempDir } from './cli.ts';
import { startContainer } from './container.ts';
import { freePort } from './programs.ts';
import { filesOf, writeVolume } from './volumes.ts';

const APP = Object.fromEntries(
  ['package.json', 'dist', 'node_modules', 'proto'].map((name) => [`/app/${name}`, resolve(name)]),
);
const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const CHART_PORTS = /\b(8085|8086|8087|9090)\b/g;

/**
 * Stands in for the kubelet: runs a pod spec as the API server holds it, with its volumes, user,
 * probes and ServiceAccount. The checkout stands in for our image, and AUTOSCALER_BIN for upstream's.
 * Pods share the host's network, so each port of the chart is swapped for a free one, or for that
 * in `ports`. `without` names a container to leave out.
 */
export async function startPod(controlPlane, namespace, template, options = {}) {
  const ports = { ...options.ports };
  for (const port of [8085, 8086, 8087, 9090]) ports[port] ??= await freePort();
  const withPorts = (text) => text.replace(CHART_PORTS, (port) => ports[port]);
  const { volumes = [], initContainers = [], containers, securityContext: security } = template;
  const group = security.fsGroup;

  const read = async (kind, name) => {
    const path = `/api/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
    const object = await controlPlane.request('GET', path);
    return kind === 'ConfigMap'
      ? { data: JSON.parse(withPorts(JSON.stringify(object.data))) }
      : object;
  };
  const folders = Object.fromEntries(volumes.map(({ name }) => [name, tempDir()]));
  const syncVolumes = async () => {
    for (const volume of volumes) {
      if (volume.emptyDir) {
        chmodSync(folders[volume.name], 0o777);
        continue;
      }
      const { defaultMode: mode } = volume.projected ?? volume.secret ?? volume.configMap;
      writeVolume(folders[volume.name], await filesOf(volume, read), { mode, group });
    }
  };
  await syncVolumes();

  const account = tempDir();
  const token = await controlPlane.tokenForServiceAccount(namespace, template.serviceAccountName);
  writeVolume(
    account,
    { token, namespace, 'ca.crt': readFileSync(controlPlane.caFile) },
    { group },
  );
  const api = new URL(controlPlane.url);

  const start = ({ command, args, env = [], volumeMounts = [] }) =>
    startContainer({
      ...options,
      command: [...(command ?? ['node', '/app/dist/cli/main.js']), ...args.map(withPorts)],
      user: `${security.runAsUser}:${security.runAsGroup}`,
      env: {
        KUBERNETES_SERVICE_HOST: api.hostname,
        KUBERNETES_SERVICE_PORT: api.port,
        ...Object.fromEntries(env.map(({ name, value = 'from-the-pod' }) => [name, value])),
      },
      writable: volumeMounts
        .filter(({ name, readOnly }) => !readOnly && volumes.find((v) => v.name === name).emptyDir)
        .map(({ mountPath }) => mountPath),
      mounts: {
        ...(command ? { [command[0]]: process.env.AUTOSCALER_BIN } : APP),
        [ACCOUNT]: account,
        ...Object.fromEntries(
          volumeMounts.map(({ name, mountPath }) => [mountPath, folders[name]]),
        ),
      },
    });

  const passes = async (container, probe) => {
    const { path, port } = container[probe].httpGet;
    const { containerPort } = container.ports.find(({ name }) => name === port);
    return (await fetch(`http://127.0.0.1:${ports[containerPort]}${path}`)).ok;
  };

  const all = [...initContainers, ...containers].filter(({ name }) => name !== options.without);
  const running = {};
  // Sidecars last.
  const stop = async (signal = 'SIGTERM') => {
    for (const program of Object.values(running).reverse()) await program.stop(signal);
  };
  onTestFinished(() => stop('SIGKILL'));
  for (const container of all) {
    const program = (running[container.name] = start(container));
    if (!container.startupProbe) continue;
    await program.waitFor(`${container.name} to start`, () => passes(container, 'startupProbe'));
  }

  return {
    containers: running,
    ports,
    syncVolumes,
    logs: () =>
      Object.values(running)
        .map((program) => program.logs())
        .join('\n'),
    async waitUntilHealthy() {
      for (const container of all) {
        for (const probe of ['readinessProbe', 'livenessProbe']) {
          await running[container.name].waitFor(probe, () => passes(container, probe));
        }
      }
    },
    stop,
  };
}
