/**
 * The flags that every autoscaler from 1.30 to 1.36 has, and that work in the chart's pod: they need
 * no file, no further permission and no particular cloud provider. The autoscaler exits on a flag
 * that it does not know, and the chart picks its version by the cluster's.
 */
export const PORTABLE_FLAGS: ReadonlySet<string> = new Set(
  `add-dir-header balance-similar-node-groups balancing-ignore-label balancing-label
  bypassed-scheduler-names cluster-name cordon-node-before-terminating cores-total
  daemonset-eviction-for-empty-nodes daemonset-eviction-for-occupied-nodes
  debugging-snapshot-enabled drain-priority-config dynamic-node-delete-delay-after-taint-enabled
  emit-per-nodegroup-metrics enforce-node-group-min-size estimator expander
  expendable-pods-priority-cutoff force-ds frequent-loops-enabled gpu-total
  ignore-daemonsets-utilization ignore-mirror-pods-utilization ignore-taint
  initial-node-group-backoff-duration kube-api-content-type kube-client-burst kube-client-qps
  leader-elect-lease-duration leader-elect-renew-deadline leader-elect-resource-name
  leader-elect-retry-period log-flush-frequency logging-format max-allocatable-difference-ratio
  max-bulk-soft-taint-count max-bulk-soft-taint-time max-drain-parallelism max-failing-time
  max-free-difference-ratio max-graceful-termination-sec max-inactivity
  max-node-group-backoff-duration max-node-provision-time max-nodegroup-binpacking-duration
  max-nodes-per-scaleup max-nodes-total max-pod-eviction-time max-scale-down-parallelism
  max-total-unready-percentage memory-difference-ratio memory-total min-replica-count
  new-pod-scale-up-delay node-delete-delay-after-taint node-deletion-batcher-interval
  node-deletion-delay-timeout node-group-backoff-reset-timeout ok-total-unready-count
  parallel-scale-up profiling record-duplicated-events scale-down-candidates-pool-min-count
  scale-down-candidates-pool-ratio scale-down-delay-after-add scale-down-delay-after-delete
  scale-down-delay-after-failure scale-down-delay-type-local scale-down-enabled
  scale-down-gpu-utilization-threshold scale-down-non-empty-candidates-count
  scale-down-simulation-timeout scale-down-unneeded-time scale-down-unready-enabled
  scale-down-unready-time scale-down-utilization-threshold scale-up-from-zero scan-interval
  skip-headers skip-nodes-with-custom-controller-pods skip-nodes-with-local-storage
  skip-nodes-with-system-pods startup-taint status-config-map-name status-taint stderrthreshold
  unremovable-node-recheck-timeout user-agent v vmodule write-status-configmap`.split(/\s+/),
);

/** Those of them that add up when repeated. Of any other, the autoscaler takes the last value. */
export const LIST_FLAGS: ReadonlySet<string> = new Set(
  `balancing-ignore-label balancing-label bypassed-scheduler-names gpu-total ignore-taint
  startup-taint status-taint`.split(/\s+/),
);
