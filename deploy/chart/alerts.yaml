# A standby replica keeps the state that it saw last. So a rule about pools, servers or Hetzner
# ends in `and on (job, instance) hcloud_pools_active == 1`.
groups:
  - name: hcloud-pools
    rules:
      - alert: HcloudPoolsDown
        expr: absent(hcloud_pools_active)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No hcloud-pools replica is being scraped.
          description: Check that the provider runs, with --metrics-listen.

      - alert: HcloudPoolsNotReady
        expr: hcloud_pools_active unless on (job, instance) hcloud_pools_listing_age_seconds
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} has not yet listed its servers.'
          description: Its log names the cause, often the token or the network.

      - alert: HcloudPoolsNoAutoscaler
        expr: max by (job) (hcloud_pools_active) == 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: No autoscaler is calling hcloud-pools, so nothing scales.
          description: Check the autoscaler's log, its leader election and its certificate.

      - alert: HcloudPoolsListingStale
        expr: hcloud_pools_listing_age_seconds > 900 and on (job, instance) hcloud_pools_active == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The last good listing of servers is {{ $value | humanizeDuration }} old.
          description: Hetzner is unreachable, or refuses the token. The provider's log says which.

      - alert: HcloudPoolsRateLimitLow
        expr: >-
          hcloud_pools_hetzner_rate_limit_remaining < 750
          and on (job, instance) hcloud_pools_active == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Only {{ $value }} requests are left in the Hetzner project's rate limit.
          description: The provider slows down to leave them to the cloud controller and CSI driver.

      - alert: HcloudPoolsPoolCannotGrow
        expr: hcloud_pools_pool_problems > 0 and on (job, instance) hcloud_pools_active == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} cannot grow.
          description: '`hcloud-pools status` or the log says why.'

      - alert: HcloudPoolsPoolSoldOut
        expr: >-
          max by (job, pool) (
            hcloud_pools_offering_stock{stock="available"}
            and on (job, instance) hcloud_pools_active == 1
          ) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: None of the server types and locations of pool {{ $labels.pool }} is in stock.
          description: Add a server type or a location to the pool.

      - alert: HcloudPoolsPoolBelowMin
        expr: >-
          hcloud_pools_pool_target_size < hcloud_pools_pool_min_size
          and on (job, instance) hcloud_pools_active == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} is below its min.
          description: The autoscaler fills a minimum only with --enforce-node-group-min-size.

      - alert: HcloudPoolsPoolAtMax
        expr: >-
          hcloud_pools_pool_target_size >= (hcloud_pools_pool_max_size > hcloud_pools_pool_min_size)
          and on (job, instance) hcloud_pools_active == 1
        for: 30m
        labels: { severity: info }
        annotations:
          summary: Pool {{ $labels.pool }} is at its max.
          description: Raise its max if pods are pending, or have its outdated nodes replaced.

      - alert: HcloudPoolsServersFailing
        expr: >-
          sum by (job, pool, cause) (increase(hcloud_pools_failures_total{cause!="sold_out"}[30m]))
          > 0
        labels: { severity: warning }
        annotations:
          summary: Servers of pool {{ $labels.pool }} fail, with cause {{ $labels.cause }}.
          description: The provider's log has the details.

      - alert: HcloudPoolsServerNeedsAttention
        expr: >-
          hcloud_pools_problem_servers{kind!="not-ready"} > 0
          and on (job, instance) hcloud_pools_active == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} servers of pool {{ $labels.pool }} have the problem {{ $labels.kind }}.'
          description: They are billed. The provider's log names them.

      - alert: HcloudPoolsNodeDead
        expr: >-
          hcloud_pools_condition{reason="NodeNotReady"}
          and on (job, instance) hcloud_pools_active == 1
        labels: { severity: warning }
        annotations:
          summary: The Node of {{ $labels.server }} in pool {{ $labels.pool }} has not been Ready for 10 minutes.
          description: It is billed. Repair it, or annotate it with hcloud-pools/replace=true.

      - alert: HcloudPoolsReplacementBlocked
        expr: >-
          hcloud_pools_replacing_servers{step="blocked"} > 0
          and on (job, instance) hcloud_pools_active == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} nodes of pool {{ $labels.pool }} cannot be replaced.'
          description: '`hcloud-pools status` names what blocks each.'

      - alert: HcloudPoolsStrayServers
        expr: hcloud_pools_stray_servers > 0 and on (job, instance) hcloud_pools_active == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} servers belong to a pool that is not in the config.'
          description: They are billed and never removed. Restore the pool, or drain and purge it.

      - alert: HcloudPoolsForeignServers
        expr: hcloud_pools_foreign_servers > 0 and on (job, instance) hcloud_pools_active == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} servers have this cluster's name and another cluster's UID."
          description: Give each cluster in the project its own `cluster` name.

      - alert: HcloudPoolsDisownedServers
        expr: >-
          hcloud_pools_condition{reason="DisownedServers"}
          and on (job, instance) hcloud_pools_active == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Nodes of this cluster have servers with another `cluster` name.
          description: They are billed, and no pool manages them. Restore the name, and restart the provider.

      - alert: HcloudPoolsUnadoptedServers
        expr: hcloud_pools_unadopted_servers > 0 and on (job, instance) hcloud_pools_active == 1
        for: 30m
        labels: { severity: info }
        annotations:
          summary: '{{ $value }} servers of the in-tree provider match a pool, and are not managed.'
          description: See `hcloud-pools adopt`.

      - alert: HcloudPoolsConfigRejected
        expr: min by (job) (hcloud_pools_config_last_reload_successful) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The edited config is not valid, and the last good one is still in use.
          description: A restart would fail, or leave pools out. `hcloud-pools check` says why.

      - alert: HcloudPoolsCallsFailing
        expr: >-
          sum by (job, method, code) (
            rate(hcloud_pools_rpc_duration_seconds_count{code=~"INTERNAL|UNAVAILABLE|CANCELLED"}[5m])
          ) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.method }} keeps ending in {{ $labels.code }}.'
          description: Such an error can abort the autoscaler's whole loop. See the provider's log.
