// The taints in the user's own JoinConfiguration.
import { FAILSAFE_SCHEMA } from 'js-yaml';
import { z } from 'zod';
import { YamlSyntaxError, parseLenientYaml } from '../config/lenient-yaml.ts';

const taintSchema = z.object({ key: z.string(), value: z.string().nullish(), effect: z.string() });

/** Returns `nodeRegistration.taints` as `key=value:Effect` items. `text` may be a whole script. */
export function findKubeadmTaints(text: string): string[] {
  return text
    .split(/^ *---/m)
    .filter((document) => /\bkind: *["']?JoinConfiguration/.test(document))
    .flatMap((document) => parseList(findValue(findValue(document, 'nodeRegistration'), 'taints')))
    .flatMap((item) => taintSchema.safeParse(item).data ?? [])
    .map(({ key, value, effect }) => `${key}=${value ?? ''}:${effect}`);
}

/** Returns the text of a key's value. The text around it may be a script or a template, not YAML. */
function findValue(text: string, key: string): string {
  const pattern = String.raw`^( *)${key}:(.*(?:\n\1[ \]-].*|\n(?=\n))*)`;
  return new RegExp(pattern, 'm').exec(text)?.[2] ?? '';
}

function parseList(text: string): unknown[] {
  try {
    const [list] = parseLenientYaml(text, FAILSAFE_SCHEMA);
    return Array.isArray(list) ? list : [];
  } catch (error) {
    if (error instanceof YamlSyntaxError) return [];
    throw error;
  }
}
