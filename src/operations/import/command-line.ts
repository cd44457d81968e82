// The in-tree autoscaler's command line.
import { parse as splitShellWords } from 'shell-quote';
import type { Container } from './manifests.ts';

/** Each as `--name=value` or `--name`, also when they stand in a `sh -c` script. */
export function flagsOf({ command, args }: Container): string[] {
  const line = [...command, ...args];
  const script = /(^|\/)(ba)?sh$/.test(line[0] ?? '')
    ? line.findIndex((w) => /^-\w*c$/.test(w)) + 1
    : 0;
  const words = script > 0 ? wordsOf(line[script] ?? '') : line;
  return words.flatMap((word, index) => {
    if (!word.startsWith('-')) return [];
    const next = words[index + 1];
    return word.includes('=') || next === undefined || next.startsWith('-')
      ? word
      : `${word}=${next}`;
  });
}

/** The words after the program's name, with each variable as `$(NAME)`. */
function wordsOf(script: string): string[] {
  const text = script
    .replace(/^\s*#.*$/gm, '')
    .replaceAll('\\\n', ' ')
    .replace(/\$\((\w+)\)/g, '$${$1}');
  const words = splitShellWords(text, (name) => `$(${name})`).filter((w) => typeof w === 'string');
  return words.slice(words.findIndex((word) => word.endsWith('cluster-autoscaler')) + 1);
}
