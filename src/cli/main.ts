#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { flushAndExit } from './output/exit.ts';
import { redactSecrets } from '../config/secrets.ts';
import { CONFIG_VARIABLE, DEFAULT_CONFIG, getDefaultConfig } from './default-config.ts';
import { reportFailure } from './output/failure.ts';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

const program = new Command('hcloud-pools')
  .description('A cluster-autoscaler externalgrpc provider for Hetzner Cloud')
  .version(version)
  .configureOutput({ outputError: (message, write) => write(redactSecrets(message)) })
  .showHelpAfterError('(add --help for usage)');

const CONFIG_HELP = `the pools file (default: $${CONFIG_VARIABLE}, or else ${DEFAULT_CONFIG})`;

const CONFIG_USAGE_HINT = '(give the config as --config FILE; add --help for usage)';

const withConfig = (name: string, description: string): Command =>
  program
    .command(name)
    .description(description)
    .option('--config <file>', CONFIG_HELP)
    .hook('preAction', (command) => {
      if (command.getOptionValue('config') === undefined)
        command.setOptionValue('config', getDefaultConfig());
    });

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

// Each command is loaded only when it runs, so that the offline ones start quickly.
const lazily =
  (load: () => Promise<{ run: (...args: never[]) => unknown }>) =>
  async (...args: unknown[]): Promise<void> => {
    await (await load()).run(...(args as never[]));
  };

program
  .command('serve')
  .description('run the provider')
  .option('--config <file>', `${CONFIG_HELP}; with --simulate, an example`)
  .option('--listen <address>', 'gRPC address', '127.0.0.1:8086')
  .option('--metrics-listen <address>', 'HTTP address for /metrics, /healthz and /readyz')
  .option('--tls-cert <file>', 'server certificate')
  .option('--tls-key <file>', 'server key')
  .option('--tls-client-ca <file>', "CA that signs the autoscaler's certificate")
  .option('--expander-listen <address>', "address for the autoscaler's gRPC expander")
  .option(
    '--expander-cert <file>',
    "the expander's certificate, self-signed if the file is missing (default: --tls-cert)",
  )
  .option('--allow-plaintext', 'allow plaintext on an address that is not loopback')
  .option('--simulate', 'use the built-in Hetzner simulator: no token, no bill')
  .addOption(
    new Option(
      '--node-sync <mode>',
      'sync Nodes with their pools; auto: in a pod, or if KUBECONFIG is set',
    )
      .choices(['auto', 'on', 'off'])
      .default('auto'),
  )
  .addOption(
    new Option('--log-level <level>', 'least severe level to log')
      .choices(['debug', 'info', 'warn', 'error'])
      .default('info'),
  )
  .hook('preAction', async () => (await import('./heap-growth.ts')).limitHeapGrowth())
  .action(lazily(() => import('./commands/serve.ts')));

withConfig('check', 'validate a config')
  .showHelpAfterError(CONFIG_USAGE_HINT)
  .option('--live', 'also resolve every name at Hetzner, reading only')
  .option('--no-user-data', 'do not read user-data files')
  .option('--json', 'print JSON')
  .action(lazily(() => import('./commands/check.ts')));

withConfig('plan', 'show what a config would do to the live pools, reading only')
  .showHelpAfterError(CONFIG_USAGE_HINT)
  .option('--no-user-data', 'do not read user-data files')
  .option('--json', 'print JSON')
  .option('--detailed-exitcode', 'exit with 2 if there are changes, and with 0 if not')
  .action(lazily(() => import('./commands/plan.ts')));

withConfig('render', "show a pool's server, template and kubelet side by side")
  .argument('[pool]')
  .option('--user-data', 'print the exact user-data')
  .option('--priorities', "print the priority expander's ConfigMap")
  .option('--namespace <name>', "the autoscaler's namespace, for --priorities", 'kube-system')
  .action(lazily(() => import('./commands/render.ts')));

program
  .command('types')
  .description('list server types with size, price and stock, or those that a pool may buy')
  .argument('[pool]')
  .option('--config <file>', `${CONFIG_HELP}; without it and POOL, all types are listed`)
  .option('--json', 'print JSON')
  .action(lazily(() => import('./commands/types.ts')));

withConfig('status', 'show what needs attention, and each pool with its size and cost')
  .argument('[pool]', "also list this pool's servers and offerings")
  .option('--json', 'print JSON')
  .action(lazily(() => import('./commands/status.ts')));

withConfig('explain', 'say which pools a pod can grow, and what keeps it off the others')
  .argument('[pod]', 'a pod of the cluster')
  .option('-n, --namespace <name>', "the pod's namespace; by default the kubeconfig's")
  .option('-f, --file <manifest>', 'judge the workloads of a manifest instead, or - for stdin')
  .option('--json', 'print JSON')
  .action(lazily(() => import('./commands/explain.ts')));

program
  .command('import')
  .description("write a config and chart values from the in-tree provider's settings")
  .option('--nodes <spec>', 'min:max:TYPE:LOCATION:name[:[labels]], once for each pool', collect)
  .option('--deployment <file>', "the in-tree autoscaler's Deployment as YAML, or - for stdin")
  .requiredOption('--cluster <name>', "the cluster name that labels this cluster's servers")
  .requiredOption('--bootstrap <name>', 'kubeadm, k3s, rke2, talos or custom')
  .requiredOption('--out <dir>', 'where to write pools.yaml, values.yaml and the user-data')
  .action(lazily(() => import('./commands/import.ts')));

withConfig('adopt', "take over the in-tree provider's servers")
  .option('--from <old=new>', "take the pool OLD's servers into the pool NEW; repeatable", collect)
  .option('--server <id...>', 'also take this server, even if it is not a Node of this cluster')
  .option('--yes', 'relabel the servers, rather than list them')
  .action(lazily(() => import('./commands/adopt.ts')));

withConfig('purge', 'delete the servers and placement groups of a pool or of the cluster')
  .argument('[pool]')
  .option(
    '--cluster-uid <uid>',
    'only resources with this UID of a deleted cluster; "none" for those without a UID',
  )
  .option('--yes', 'delete them, rather than list them')
  .action(lazily(() => import('./commands/purge.ts')));

program
  .command('release-holds')
  .description("remove the provider's holds and cordons from all Nodes")
  .option('--cluster <name>', 'only the holds placed under this cluster name')
  .action(lazily(() => import('./commands/release-holds.ts')));

await program.parseAsync().catch(reportFailure);
await flushAndExit();
