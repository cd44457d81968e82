import { readManifestFile } from '../../config/files.ts';
import { formatPools } from '../../config/problems.ts';
import { redactSecrets } from '../../config/secrets.ts';
import { adviceOn } from '../../operations/check/advice.ts';
import { convert } from '../../operations/import/convert.ts';
import { deploymentSource } from '../../operations/import/deployment.ts';
import {
  readExistingFileNames,
  writeFolder,
  type FileOutcome,
} from '../../operations/import/folder.ts';
import { environmentSource, type Note, type Source } from '../../operations/import/source.ts';

interface Options {
  readonly nodes?: string[];
  readonly deployment?: string;
  readonly cluster: string;
  readonly bootstrap: string;
  readonly out: string;
}

export function run(options: Options): void {
  const poolsByNote = new Map<string, Set<string>>();
  const note: Note = (message, pool) => {
    const pools = poolsByNote.getOrInsert(redactSecrets(message), new Set());
    if (pool !== undefined) pools.add(pool);
  };
  const source = readSource(options, note);
  const imported = convert(source, options, readExistingFileNames(options.out), note);
  const { plan, files } = writeFolder(imported, options.out, note);

  for (const file of files) console.log(describe(file));
  console.log(`Pools: ${plan.config.pools.map(({ name }) => name).join(', ')}.`);
  const notes = [...poolsByNote].map(([message, pools]) =>
    pools.size > 0 ? `${formatPools([...pools])}: ${message}` : message,
  );
  const advice = adviceOn(plan);
  for (const message of [...notes, ...advice.notes]) console.log(`note: ${message}`);
  for (const message of advice.warnings) console.log(`warning: ${message}`);
}

function readSource({ nodes, deployment }: Options, note: Note): Source {
  const shell = environmentSource(process.env);
  if (deployment === undefined) return { ...shell, nodes: nodes ?? [] };
  const { text, name } = readManifestFile(deployment);
  const source = deploymentSource(text, name, shell, note);
  if (nodes) note("The --nodes flags of this command were used in place of the Deployment's.");
  return { ...source, nodes: nodes ?? source.nodes };
}

function describe({ path, isUserData, outcome, backup }: FileOutcome): string {
  if (outcome === 'unchanged') return `${path} is up to date.`;
  if (outcome === 'kept') return `Kept your ${path}. Another --out shows what was imported.`;
  const kind = isUserData ? 'private and ignored by git' : 'safe to commit';
  return `Wrote ${path}, which is ${kind}.${backup ? ` The one before is ${backup}.` : ''}`;
}
