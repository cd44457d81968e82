// Decides which file holds each pool's user-data.

export const USER_DATA_SUFFIX = '.user-data';

export interface PoolUserData {
  readonly pool: string;
  /** The name in its `--nodes` flag. */
  readonly groupName: string;
  readonly content: Buffer;
}

/**
 * Returns each pool's file name. Pools with equal user-data share the file of the first. A pool
 * keeps its entry in `existingFileNames`, since a later import does not edit the config.
 */
export function assignFileNames(
  pools: readonly PoolUserData[],
  existingFileNames: ReadonlyMap<string, string>,
): Map<string, string> {
  const getOwnFileName = ({ groupName }: PoolUserData): string => groupName + USER_DATA_SUFFIX;
  // Any other file is the user's, and is never overwritten.
  const importedFileNames = new Set(pools.map(getOwnFileName));
  const fileNames = new Map<string, string>();
  const owners = new Map<string, PoolUserData>();
  const assign = (entry: PoolUserData, fileName: string): void => {
    const owner = owners.getOrInsert(fileName, entry);
    if (!owner.content.equals(entry.content)) {
      const other = getOwnFileName(entry) === fileName ? owner : entry;
      throw new Error(
        `Nothing was written, because pools ${owner.pool} and ${entry.pool} share ${fileName}, and their user-data now differs. ` +
          `Set "userDataFile: ${getOwnFileName(other)}" in pool ${other.pool}, and import again.`,
      );
    }
    fileNames.set(entry.pool, fileName);
  };

  for (const entry of pools) {
    const fileName = existingFileNames.get(entry.pool);
    if (fileName && importedFileNames.has(fileName)) assign(entry, fileName);
  }
  for (const entry of pools.filter(({ pool }) => !fileNames.has(pool))) {
    const shared = owners.entries().find(([, { content }]) => content.equals(entry.content));
    assign(entry, shared?.[0] ?? getOwnFileName(entry));
  }
  return fileNames;
}
