# The four keys of a pools file (docs/reference/configuration.md). Edits reload live and restart no pod.
# Quote label values: Helm reads 1.10 as 1.1. Inline `userData` is moved into a Secret.
# Required: the name that marks servers as this cluster's.
# cluster: prod
defaults: {}
pools: {}
importServerLabels: []

# Placeholder pods that keep capacity warm, by pool (docs/guides/cost.md). A real pod displaces one.
#   web: { replicas: 2, cpu: 1, memory: 2Gi }
spare: {}

# A ConfigMap with the key pools.yaml, in place of the four keys of a pools file.
existingConfigMap: ''
# A Secret that is mounted beside the config, so that `userDataFile` can name its keys.
userDataSecret: ''

# The Secret that holds the Hetzner API token.
token:
  secret: hcloud
  key: token

# For __JOIN_TOKEN__ in user-data: lets the provider create and delete bootstrap tokens that can
# only join nodes. An admission policy keeps it from every other Secret.
joinTokens:
  enabled: false

image:
  # Required. docs/guides/install.md shows how to build and push the image.
  repository: ''
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# sidecar: the autoscaler, with the provider beside it on loopback.
# standalone: the provider alone, behind a Service with mutual TLS.
mode: sidecar

provider:
  logLevel: info
  # More environment variables, as in a container spec.
  extraEnv: []
  # Mounts of extraVolumes.
  extraVolumeMounts: []
  resources:
    requests: { cpu: 50m, memory: 200Mi }
    # A command under `kubectl exec` shares this limit, and `status` lists every pod.
    limits: { memory: 1Gi }

# In standalone mode, only extraArgs and extraStartupTaints are used.
autoscaler:
  replicas: 1
  image:
    repository: registry.k8s.io/autoscaling/cluster-autoscaler
    # Default: the release for the cluster's minor version.
    tag: ''
    pullPolicy: IfNotPresent
  # Flags without their dashes. Yours add to these; null removes one; a list repeats the flag.
  extraArgs:
    # Without it, a pool only grows for pending pods and never to its `min`.
    enforce-node-group-min-size: true
    # grpc is the provider, which ranks by `priority`, a pool's lists and price.
    # With priority,grpc,least-waste, a priority ConfigMap of your own comes first.
    expander: grpc,least-waste
    # Tries the next offering at once after a stock-out.
    frequent-loops-enabled: true
    # The default is ten years, during which a long-gone Node stands in for the template.
    node-info-cache-expire-time: 1m
    # A server from a snapshot can take all of the default 15 minutes just to start.
    # For 1.35 and 1.36, the chart raises it to the longest `autoscaling.maxNodeProvisionTime`.
    max-node-provision-time: 25m
    # Otherwise one pool's growth keeps another's idle nodes past their paid hour.
    scale-down-delay-type-local: true
    # At the default of 5, its own events hold up each loop of a burst.
    kube-client-qps: 20
    kube-client-burst: 40
  # Keys of taints that something lifts from a new Node. The chart knows the common ones.
  # They go to the autoscaler and the provider. With existingConfigMap, list them there too.
  extraStartupTaints: []
  extraEnv: []
  extraVolumeMounts: []
  # More ClusterRole rules, for features that you switch on in extraArgs.
  extraRules: []
  resources:
    requests: { cpu: 100m, memory: 300Mi }
    limits: { memory: 1Gi }

# Standalone mode only.
tls:
  # A Secret with the provider's tls.crt and tls.key, and in ca.crt the CA of its clients.
  # Default: cert-manager makes a private CA and both certificates.
  existingSecret: ''

# Standalone mode only. Admits only your autoscaler to the gRPC and expander ports.
networkPolicy:
  enabled: true
  # A pod of this namespace is admitted if it has all the labels of any one entry.
  # The defaults match upstream's chart and example manifests.
  autoscalerLabels:
    - { app.kubernetes.io/name: externalgrpc-cluster-autoscaler }
    - { app.kubernetes.io/name: cluster-autoscaler }
    - { app: cluster-autoscaler }
    - { k8s-app: cluster-autoscaler }
  # More sources, as in a NetworkPolicy's `from`: another namespace, or an ipBlock for hostNetwork.
  extraPeers: []

# A Prometheus Operator PodMonitor.
podMonitor:
  enabled: false
  labels: {}

# A Prometheus Operator PrometheusRule, with the alerts of alerts.yaml.
prometheusRule:
  enabled: false
  labels: {}

# A Job that removes our holds and cordons from Nodes, and reattaches pods, after an uninstall.
releaseHolds:
  enabled: true

# In place of the chart's name, in object names and the selector. Set it before the first install.
nameOverride: ''
# In place of the whole name that objects start with.
fullnameOverride: ''
# On the chart's objects and pods.
commonLabels: {}
# More volumes for the pod, as in a pod spec.
extraVolumes: []
# More objects. A map is taken as written, and a string is rendered as a template.
extraObjects: []

podAnnotations: {}
podLabels: {}
priorityClassName: system-cluster-critical
# The node's resolver. With every pool at zero, the cluster's DNS may have nowhere to run.
dnsPolicy: Default
nodeSelector: {}
# Default: prefer nodes outside the pools, and keep replicas apart.
affinity: {}
tolerations:
  - { key: node-role.kubernetes.io/control-plane, operator: Exists }
  - { key: node-role.kubernetes.io/master, operator: Exists }
  - { key: node-role.kubernetes.io/etcd, operator: Exists }
  - { key: CriticalAddonsOnly, operator: Exists }
  # The cloud controller lifts this taint, and may itself be waiting for a first worker.
  - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists }
