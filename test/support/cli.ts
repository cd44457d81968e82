import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll } from 'vitest';
import { MAIN, isolatedEnv } from './provider.ts';

const folders = [];
afterAll(() => {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
});

/** A new folder, removed when the test file ends. */
export function tempDir() {
  folders.push(mkdtempSync(join(tmpdir(), 'hcloud-pools-')));
  return folders.at(-1);
}

/** Writes pools.yaml and `files` (relative path → content) to a new folder. */
export function writeConfig(yamlText, files = {}) {
  const folder = tempDir();
  for (const [name, content] of Object.entries({ ...files, 'pools.yaml': yamlText })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return join(folder, 'pools.yaml');
}

/**
 * Runs the built command, out of reach of the developer's own project and cluster. With
 * `reads: false` its stdout is a pipe that the reader has closed.
 */
export async function runCli(args, { env = {}, cwd = undefined, input = '', reads = true } = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, env: isolatedEnv(env) });
  // A command may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    reads ? text(child.stdout) : void child.stdout.destroy(),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { code, stdout, stderr };
}
