import { resolve } from 'node:path';
import { readBytes } from './files.ts';
import type { Layers } from './layers.ts';
import type { Path, Report } from './problems.ts';
import { redactPath } from './secrets.ts';

interface UserDataSource {
  /** The key that gave it. */
  readonly path: Path;
  /** Absent when it was not read. */
  readonly bytes?: Buffer;
}

/** Finds each pool's user-data. Pools that share it get one Buffer, which is then parsed once. */
export class UserDataReader {
  /** Every file that a pool names, readable or not. */
  readonly files = new Set<string>();
  readonly #contents = new Map<string, Buffer>();
  readonly #inline = new Map<string, Buffer>();
  private readonly folder: string;
  private readonly readsFiles: boolean;

  constructor(folder: string, readsFiles: boolean) {
    this.folder = folder;
    this.readsFiles = readsFiles;
  }

  read(layers: Layers, report: Report): UserDataSource {
    // The two keys are one setting: either one in a pool replaces both defaults.
    const layer = layers.deciding('userData', 'userDataFile');
    const path = [...layer.path, layer.sets('userData') ? 'userData' : 'userDataFile'];
    if (layer.sets('userData') === layer.sets('userDataFile')) {
      const problem = layer.sets('userData')
        ? 'userDataFile is set too. Keep one of the two.'
        : 'Missing. Name the file that joins a server to the cluster, in the pool or in defaults.';
      report(path, problem);
      return { path };
    }
    const [inline, file] = [layer.get('userData'), layer.get('userDataFile')];
    if (typeof inline === 'string') {
      return { path, bytes: this.#inline.getOrInsertComputed(inline, () => Buffer.from(inline)) };
    }
    if (!file || !this.readsFiles) return { path };
    const absolute = resolve(this.folder, file);
    this.files.add(absolute);
    const mayBeSecret = redactPath(file) !== file;
    try {
      const read = (): Buffer => readBytes(absolute, mayBeSecret ? 'the file' : absolute);
      return { path, bytes: this.#contents.getOrInsertComputed(absolute, read) };
    } catch (error) {
      const hint = mayBeSecret ? ' Write a path. The user-data itself goes under userData.' : '';
      report(path, (error as Error).message + hint);
      return { path };
    }
  }
}
