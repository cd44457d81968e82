import { gzipSync } from 'node:zlib';
import { z } from 'zod';
import { CannotAddError, UserDataError, parseAs } from './error.ts';
import type { NodeFile } from './pool-env.ts';
import { requireFit } from './size.ts';

const FILE_MODE = 0o644;
const entries = z.array(z.looseObject({ path: z.string() })).nullish();

/** Only the fields that are read here. */
const ignitionSchema = z.looseObject({
  ignition: z.looseObject({
    version: z.string().regex(/^[23]\.\d+\.\d+/, 'expected a spec version from 2.0.0 to 3.x'),
    config: z
      .looseObject({ replace: z.looseObject({ source: z.string().nullish() }).nullish() })
      .nullish(),
  }),
  storage: z.looseObject({ files: entries }).nullish(),
});

/** Adds the files to an Ignition config, in that config's own spec version. */
export function ignitionWrapper(document: Buffer): (files: readonly NodeFile[]) => string {
  const config = parseIgnition(document);
  const theirs = config.storage?.files ?? [];
  const isSpec2 = config.ignition.version.startsWith('2.');

  return (files) => {
    if (config.ignition.config?.replace?.source) {
      throw new CannotAddError(
        'the user-data has `ignition.config.replace`, which discards whatever is added',
      );
    }
    const ours = files.map(({ path, text }) => ({
      path,
      mode: FILE_MODE,
      // Spec 3 fails the boot on a file that a snapshot already has, unless told to overwrite it.
      ...(isSpec2 ? { filesystem: 'root' } : { overwrite: true }),
      contents: {
        compression: 'gzip',
        source: `data:;base64,${gzipSync(text).toString('base64')}`,
      },
    }));
    // Ignition refuses two entries for one path.
    const kept = theirs.filter(({ path }) => !files.some((file) => file.path === path));
    const storage = { ...config.storage, files: [...kept, ...ours] };
    return requireFit(JSON.stringify({ ...config, storage }));
  };
}

/** Ignition reads neither base64 nor gzip. */
export function ignitionForms(document: Buffer): string[] {
  return [document.toString(), JSON.stringify(parseIgnition(document))];
}

function parseIgnition(document: Buffer): z.infer<typeof ignitionSchema> {
  let json: unknown;
  try {
    json = JSON.parse(document.toString());
  } catch {
    // The parser's own message quotes the text.
    throw new UserDataError(
      'the Ignition config is not valid JSON: check it with `ignition-validate`',
    );
  }
  return parseAs(ignitionSchema, json, 'the Ignition config');
}
