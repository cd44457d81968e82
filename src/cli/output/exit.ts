/**
 * Ends the process with `process.exitCode`. Aborting a request does not cancel its TCP connect, TLS
 * handshake or proxy CONNECT, so waiting for an empty event loop can take minutes.
 */
export async function flushAndExit(): Promise<never> {
  // In this order, since a failed write to stdout is reported on stderr.
  await flushStream(process.stdout);
  await flushStream(process.stderr);
  process.exit();
}

/** Writes to a pipe are asynchronous, and `process.exit` discards those that are still queued. */
function flushStream(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.on('error', resolve).write('', resolve));
}
