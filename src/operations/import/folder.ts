// The folder that `import` writes, and later refreshes.
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, normalize } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { Document, isMapping } from '../../config/document.ts';
import { readBytes, readText } from '../../config/files.ts';
import { Layer, Layers } from '../../config/layers.ts';
import { Problems } from '../../config/problems.ts';
import type { Plan } from '../../pools/plan.ts';
import type { Config, Pool } from '../../pools/pool.ts';
import { loadPlan } from '../load-plan.ts';
import type { Imported } from './convert.ts';
import type { Note } from './source.ts';
import { USER_DATA_SUFFIX } from './user-data-files.ts';

const CONFIG_NAME = 'pools.yaml';
const VALUES_NAME = 'values.yaml';

interface File {
  readonly name: string;
  readonly content: Buffer;
  /** User-data is private, and a later import replaces it. The other files are the user's to edit. */
  readonly isUserData: boolean;
}

export interface FileOutcome {
  readonly path: string;
  readonly isUserData: boolean;
  /** `kept` differs from what was imported, and stays as it is. */
  readonly outcome: 'written' | 'unchanged' | 'kept';
  /** Where the file that was replaced is now. */
  readonly backup?: string;
}

/** Each pool's `userDataFile` in the config that `directory` already has, if any. */
export function readExistingFileNames(directory: string): Map<string, string> {
  const file = join(directory, CONFIG_NAME);
  const root = existsSync(file) ? Document.parse(readText(file), new Problems(file)).value : {};
  if (!isMapping(root) || !isMapping(root.pools)) return new Map();
  const defaults = new Layer(root.defaults, ['defaults']);
  return new Map(
    Object.entries(root.pools).map(([name, keys]) => {
      const layers = new Layers(defaults, new Layer(keys, ['pools', name]));
      return [
        name,
        normalize(layers.deciding('userData', 'userDataFile').get('userDataFile') ?? ''),
      ];
    }),
  );
}

/** Leaves the folder either complete and passing `check`, or as it was. */
export function writeFolder(
  imported: Imported,
  folder: string,
  note: Note,
): { plan: Plan; files: FileOutcome[] } {
  const files = filesOf(imported);
  const undo: (() => void)[] = [];
  try {
    const fresh = loadAlone(files);
    const newFolder = mkdirSync(folder, { recursive: true });
    if (newFolder) undo.push(() => rmSync(newFolder, { recursive: true }));
    const outcomes = files.map((file) => put(file, folder, undo));
    const plan = loadPlan(join(folder, CONFIG_NAME));
    compare(plan.config, fresh, note);
    ignoreUserData(join(folder, '.gitignore'));
    return { plan, files: outcomes };
  } catch (error) {
    for (const step of undo.reverse()) step();
    throw new Error(`Nothing was written, because:\n${(error as Error).message}`, { cause: error });
  }
}

function filesOf({ config, values, userData }: Imported): File[] {
  // Quoted so that Helm, which reads YAML 1.1, can take both files as values.
  const options = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 };
  return [
    { name: CONFIG_NAME, content: Buffer.from(stringify(config, options)), isUserData: false },
    { name: VALUES_NAME, content: Buffer.from(stringify(values, options)), isUserData: false },
    ...[...userData].map(([name, content]) => ({ name, content, isUserData: true })),
  ];
}

/** The config that the files make with none of the user's edits. */
function loadAlone(files: readonly File[]): Config {
  const folder = mkdtempSync(join(tmpdir(), 'hcloud-pools-'));
  const config = join(folder, CONFIG_NAME);
  try {
    for (const { name, content } of files) writeFileSync(join(folder, name), content);
    return loadPlan(config).config;
  } catch (error) {
    // The lines of a file that is gone would only mislead.
    const causes = (error as Error).message.replaceAll(`${config}:`, '').replace(/^\d+: /gm, '');
    throw new Error(causes, { cause: error });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function put(
  { name, content, isUserData }: File,
  folder: string,
  undo: (() => void)[],
): FileOutcome {
  const path = join(folder, name);
  const exists = existsSync(path);
  if (exists && readBytes(path).equals(content)) return { path, isUserData, outcome: 'unchanged' };
  if (exists && !isUserData) return { path, isUserData, outcome: 'kept' };
  const backup = exists ? freeBackupPath(path) : undefined;
  if (backup) {
    renameSync(path, backup);
    undo.push(() => renameSync(backup, path));
  }
  writeFileSync(path, content, { flag: 'wx', mode: isUserData ? 0o600 : 0o644 });
  undo.push(() => rmSync(path));
  return { path, isUserData, outcome: 'written', backup };
}

function freeBackupPath(path: string): string {
  let number = 1;
  while (existsSync(`${path}.${number}`)) number++;
  return `${path}.${number}`;
}

/** An installer's upgrade can change more than the user-data, such as the image. */
function compare(kept: Config, fresh: Config, note: Note): void {
  if (kept.cluster !== fresh.cluster) {
    throw new Error(`Its ${CONFIG_NAME} is for cluster ${kept.cluster}. Give another --out.`);
  }
  for (const pool of fresh.pools) {
    const own = kept.pools.find(({ name }) => name === pool.name);
    const keys = (Object.keys(pool) as (keyof Pool)[]).filter(
      (key) => !isDeepStrictEqual(own?.[key], pool[key]),
    );
    if (!own) note(`the in-tree provider has it, and ${CONFIG_NAME} does not.`, pool.name);
    else if (keys.length > 0) {
      note(`${CONFIG_NAME} differs from the in-tree one in ${keys.join(', ')}.`, pool.name);
    }
  }
}

function ignoreUserData(gitignore: string): void {
  const existing = existsSync(gitignore) ? readText(gitignore) : '';
  const lines = existing.split(/\r?\n/);
  const missing = [`*${USER_DATA_SUFFIX}`, `*${USER_DATA_SUFFIX}.*`].filter(
    (p) => !lines.includes(p),
  );
  if (missing.length === 0) return;
  appendFileSync(
    gitignore,
    `${existing && '\n'}# These hold join tokens.\n${missing.join('\n')}\n`,
  );
}
