import { describe, expect, it } from 'vitest';
import { aReplica, healthyReport, troubledReport } from './harness.ts';

describe('metrics', () => {
  it('show the report, from one reading of it', async () => {
    const replica = aReplica(troubledReport(), 3500);
    const samples = await replica.samples();
    expect(samples).toMatchObject({
      hcloud_pools_active: 1,
      'hcloud_pools_pool_min_size{pool="db"}': 1,
      'hcloud_pools_pool_max_size{pool="db"}': 3,
      'hcloud_pools_pool_target_size{pool="db"}': 0,
      'hcloud_pools_pool_servers{pool="web",status="running"}': 2,
      'hcloud_pools_pool_servers{pool="web",status="starting"}': 1,
      'hcloud_pools_pool_servers{pool="db",status="running"}': 0,
      'hcloud_pools_pool_problems{pool="db"}': 1,
      'hcloud_pools_pool_warnings{pool="db"}': 2,
      'hcloud_pools_pool_hourly_cost{pool="web",currency="EUR"}': 0.5,
      'hcloud_pools_offering_stock{pool="db",server_type="cx23",location="fsn1",stock="sold-out"}': 1,
      'hcloud_pools_offering_stock{pool="db",server_type="cx23",location="fsn1",stock="available"}': 0,
      'hcloud_pools_outdated_servers{pool="web",reason="image"}': 2,
      'hcloud_pools_outdated_servers{pool="web",reason="shape"}': 0,
      'hcloud_pools_problem_servers{pool="web",kind="never-joined"}': 1,
      hcloud_pools_stray_servers: 1,
      hcloud_pools_foreign_servers: 2,
      hcloud_pools_unadopted_servers: 3,
      hcloud_pools_listing_age_seconds: expect.closeTo(3600, -2),
      hcloud_pools_hetzner_requests_total: 7,
      hcloud_pools_hetzner_rate_limit_remaining: 3500,
    });
    expect(replica.state.reportsMade).toBe(1);
  });

  it('show nothing, and not zero, for what is not known yet', async () => {
    expect(await aReplica(undefined).samples()).toEqual({
      hcloud_pools_active: 0,
      hcloud_pools_hetzner_requests_total: 7,
      'hcloud_pools_config_reloads_total{result="success"}': 0,
      'hcloud_pools_config_reloads_total{result="failure"}': 0,
      hcloud_pools_config_last_reload_successful: 1,
    });
  });

  it('follow the report, and drop the gauges of a pool that is gone', async () => {
    const replica = aReplica(troubledReport());
    await replica.samples();
    replica.state.report = healthyReport({ active: false });
    replica.state.usage.requests = 9;
    const samples = await replica.samples();
    expect(samples).toMatchObject({
      hcloud_pools_active: 0,
      hcloud_pools_stray_servers: 0,
      hcloud_pools_hetzner_requests_total: 9,
    });
    expect(Object.keys(samples)).not.toContain('hcloud_pools_pool_problems{pool="db"}');
  });

  it('count creates, failures and calls, with failures starting from zero', async () => {
    const replica = aReplica(troubledReport());
    const quotaFailures = 'hcloud_pools_failures_total{pool="db",cause="quota"}';
    expect((await replica.samples())[quotaFailures]).toBe(0);
    replica.haveABadMinute();
    expect(await replica.samples()).toMatchObject({
      [quotaFailures]: 1,
      'hcloud_pools_server_create_duration_seconds_sum{pool="web"}': 17,
      'hcloud_pools_rpc_duration_seconds_sum{method="Refresh",code="INTERNAL"}': 0.002,
    });
  });

  it("show a pool's creates from zero, so that its first scale-up is a rate", async () => {
    expect(await aReplica(healthyReport()).samples()).toMatchObject({
      'hcloud_pools_server_create_duration_seconds_count{pool="web"}': 0,
    });
  });

  it('say that the config is bad until a reload succeeds', async () => {
    const replica = aReplica(healthyReport());
    replica.onReload(false);
    expect((await replica.samples()).hcloud_pools_config_last_reload_successful).toBe(0);
    replica.onReload(true);
    expect(await replica.samples()).toMatchObject({
      hcloud_pools_config_last_reload_successful: 1,
      'hcloud_pools_config_reloads_total{result="success"}': 1,
      'hcloud_pools_config_reloads_total{result="failure"}': 1,
    });
  });
});
