import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';

const isInstalled = (name) =>
  process.env.PATH.split(delimiter).some((folder) => existsSync(resolve(folder, name)));

/** A skip is never silent, and CI may not skip at all. */
function canRun(obstacle) {
  if (obstacle && process.env.CI) throw new Error(`CI must run this test, but ${obstacle}.`);
  if (obstacle) process.stderr.write(`Skipping: ${obstacle}.\n`);
  return !obstacle;
}

/** For `describe.runIf`. */
export function hasPrograms(...names) {
  const missing = names.filter((name) => !isInstalled(name));
  return canRun(missing.length > 0 && `PATH lacks ${missing.join(', ')}`);
}

/** For `describe.runIf`. */
export const hasRoot = () => canRun(process.getuid?.() !== 0 && 'it needs root');

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Resolves with the first truthy result of `check`. A check that throws is tried again. */
export async function waitFor(what, check, { timeout = 120_000, interval = 100 } = {}) {
  const deadline = Date.now() + timeout;
  let cause;
  while (Date.now() < deadline) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await delay(interval);
  }
  throw new Error(`Gave up waiting for ${what}.`, { cause });
}

const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** Starts a long-running program, which ends with this process at the latest. */
export function startProgram(command, args, options = {}) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  running.add(child);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text) => (output += text));
  }
  child.on('error', (error) => (output += error.message));
  const exited = new Promise((done) => child.on('close', done)).finally(() =>
    running.delete(child),
  );

  return {
    pid: child.pid,
    exited,
    logs: () => output,
    closeOutput: () => [child.stdout, child.stderr].forEach((stream) => stream.destroy()),
    /** Like `waitFor`, but fails at once, with the end of the log, when the program has ended. */
    async waitFor(what, check, timing) {
      const withLog = (message, cause) =>
        new Error(`${message}\n${output.slice(-4000)}`, { cause });
      const result = await waitFor(what, () => !running.has(child) || check(), timing).catch(
        (error) => Promise.reject(withLog(error.message, error.cause)),
      );
      if (!running.has(child)) throw withLog(`${command} ended while waiting for ${what}.`);
      return result;
    },
    async stop(signal = 'SIGKILL') {
      child.kill(signal);
      await exited;
    },
  };
}
