/** The same client, which notes how long each call takes, whatever its answer. */
export function timed(client) {
  const times: Record<string, number[]> = {};
  const calls = Object.entries(client).map(([method, call]) => [
    method,
    (request) => {
      const start = performance.now();
      return call(request).finally(() => (times[method] ??= []).push(performance.now() - start));
    },
  ]);
  return { client: Object.fromEntries(calls), times };
}

export const slowest = (times: number[]) => times.reduce((a, b) => Math.max(a, b));
