apiVersion: v2
name: hcloud-pools
description: The cluster-autoscaler with labelled Hetzner Cloud node pools
type: application
version: 0.1.0
appVersion: 0.1.0
# --frequent-loops-enabled came with autoscaler 1.30.
kubeVersion: '>=1.30.0-0'
