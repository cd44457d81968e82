import { statSync } from 'node:fs';

const INTERVAL = 250;

function stampOf(file: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(file);
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return 'unreadable';
  }
}

/**
 * Calls back once the files have changed and come to rest, so that a half-written one is not read.
 * It polls through symlinks, since Kubernetes updates a mount by swapping one, which no watch on
 * the file sees. Returns the clean-up.
 */
export function watchFiles(files: () => readonly string[], onChange: () => void): () => void {
  const stamps = new Map(files().map((file) => [file, stampOf(file)]));
  let isPending = false;
  const timer = setInterval(() => {
    let isMoving = false;
    for (const file of files()) {
      const stamp = stampOf(file);
      isMoving ||= stamp !== (stamps.get(file) ?? stamp);
      stamps.set(file, stamp);
    }
    if (isPending && !isMoving) onChange();
    isPending = isMoving;
  }, INTERVAL);
  return () => clearInterval(timer);
}
