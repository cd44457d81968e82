import { fileURLToPath } from 'node:url';
import { connect } from './grpc-client.ts';
import { startProgram } from './programs.ts';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** An environment out of reach of the developer's own Hetzner project and cluster. */
export function isolatedEnv(env = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(HCLOUD_|KUBECONFIG$|KUBERNETES_)/.test(name),
  );
  return { ...Object.fromEntries(inherited), HCLOUD_ENDPOINT: 'http://127.0.0.1:1/v1', ...env };
}

/**
 * Runs the built `serve` on free ports, against the simulator at `endpoint`, or else with
 * `--simulate`. Resolves when it is ready, or with `until: 'listening'` as soon as it listens.
 */
export async function startProvider({
  config,
  endpoint = undefined,
  args = [],
  env = {},
  credentials = undefined,
  until = 'ready',
  main = MAIN,
}) {
  const ports = ['--listen', '127.0.0.1:0', '--metrics-listen', '127.0.0.1:0'];
  const token = 'HCLOUD_TOKEN_FILE' in env ? {} : { HCLOUD_TOKEN: 't'.repeat(64) };
  const program = startProgram(
    process.execPath,
    [
      main,
      'serve',
      ...(config ? ['--config', config] : []),
      ...ports,
      ...(endpoint ? [] : ['--simulate']),
      ...args,
    ],
    { env: isolatedEnv(endpoint ? { HCLOUD_ENDPOINT: endpoint, ...token, ...env } : env) },
  );
  const entry = (message) => {
    const line = program.logs().match(new RegExp(`^.*"msg":"${message}".*\n`, 'm'));
    return line && JSON.parse(line[0]);
  };
  await program.waitFor(`the provider to be ${until}`, () => entry(until), { interval: 10 });

  const { address, metricsAddress, expanderAddress } = entry('listening');
  const client = connect(address, credentials);
  return {
    ...program,
    address,
    metricsAddress,
    expanderAddress,
    client,
    /** Resolves with the exit code, which is null when the signal ended the process. */
    async stop(signal = 'SIGTERM') {
      client.close();
      await program.stop(signal);
      return program.exited;
    },
  };
}
