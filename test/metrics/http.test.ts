import { describe, expect, it, onTestFinished } from 'vitest';
import { startHttpServer } from '../../src/metrics/http.ts';
import { aReplica, healthyReport } from './harness.ts';

async function serveHttp(report, listen = '127.0.0.1:0') {
  const { scrape, state } = aReplica(report);
  const server = await startHttpServer({ listen, scrape, isReady: () => !!state.report });
  onTestFinished(() => server.close());
  return { server, state, get: (path) => fetch(`http://${server.address}${path}`) };
}

describe('the HTTP server', () => {
  it('is alive at once, and ready only when the provider is', async () => {
    const { get, state } = await serveHttp(undefined);
    expect((await get('/healthz')).status).toBe(200);
    expect((await get('/readyz')).status).toBe(503);
    state.report = healthyReport();
    expect((await get('/readyz?verbose')).status).toBe(200);
    expect((await get('/other')).status).toBe(404);
  });

  it("serves Prometheus' text format", async () => {
    const reply = await (await serveHttp(healthyReport())).get('/metrics');
    expect(reply.headers.get('content-type')).toContain('version=0.0.4');
    expect(await reply.text()).toContain('\nhcloud_pools_pool_target_size{pool="web"} 2\n');
  });

  it('fails the scrape, and stays up, when the report cannot be read', async () => {
    const { get } = await serveHttp(healthyReport({ pools: undefined }));
    expect((await get('/metrics')).status).toBe(500);
    expect((await get('/healthz')).status).toBe(200);
  });

  it('names its own flag when the port is in use', async () => {
    const { address } = (await serveHttp(undefined)).server;
    await expect(serveHttp(undefined, address)).rejects.toThrow(
      `--metrics-listen ${address}: the port is already in use`,
    );
  });
});
