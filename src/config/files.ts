import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { redactPath } from './secrets.ts';

/** What a ConfigMap or a Secret holds. */
export const MAX_FILE_MIB = 1;
/** A namespace's Secrets include Helm's record of every revision, of up to 1 MiB each. */
const MAX_MANIFEST_MIB = 64;
const PIPE_POLL_MS = 1;

/** A pipe can be read only once, but `render` and `serve` may load a config again. */
const pipeContents = new Map<string, Buffer>();

/** `name` stands for the file in errors. */
export function readBytes(file: string, name = redactPath(file), maxMib = MAX_FILE_MIB): Buffer {
  return pipeContents.get(file) ?? namingErrors(name, () => openAndRead(file, maxMib));
}

export function readText(file: string, name = redactPath(file), maxMib?: number): string {
  return decodeText(readBytes(file, name, maxMib), name);
}

/** Kubernetes manifests from a file, or from stdin for `-`, and the name that errors give them. */
export function readManifestFile(file: string): { text: string; name: string } {
  if (file !== '-') return { text: readText(file, undefined, MAX_MANIFEST_MIB), name: file };
  const bytes = namingErrors('stdin', () => readUpTo(MAX_MANIFEST_MIB, 0));
  return { text: decodeText(bytes, 'stdin'), name: 'stdin' };
}

function openAndRead(file: string, maxMib: number): Buffer {
  // With O_NONBLOCK, a named pipe that has no writer is empty. Without it, open would never return.
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const bytes = readUpTo(maxMib, descriptor);
    if (fstatSync(descriptor).isFIFO()) pipeContents.set(file, bytes);
    return bytes;
  } finally {
    closeSync(descriptor);
  }
}

/** A pipe or a device has no size to ask for, and may never end. */
function readUpTo(maxMib: number, descriptor: number): Buffer {
  const buffer = Buffer.allocUnsafe(maxMib * 1024 ** 2 + 1);
  for (let size = 0; size < buffer.length;) {
    try {
      const count = readSync(descriptor, buffer.subarray(size));
      if (count === 0) return Buffer.from(buffer.subarray(0, size));
      size += count;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
      // The pipe's writer has more to come. This is Node's only synchronous sleep.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PIPE_POLL_MS);
    }
  }
  throw new Error(`it is over the limit of ${maxMib} MiB`);
}

function namingErrors(name: string, read: () => Buffer): Buffer {
  try {
    return read();
  } catch (error) {
    // Node's own messages quote the path.
    const { errno = 0, code, message } = error as NodeJS.ErrnoException;
    const cause = getSystemErrorMap().get(errno)?.[1] ?? (code ? 'not a valid path' : message);
    throw new Error(`Cannot read ${name}: ${cause}.`);
  }
}

function decodeText(bytes: Buffer, name: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`Cannot read ${name}: it is not UTF-8 text. Save it as UTF-8.`);
  }
}
