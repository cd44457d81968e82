#cloud-config
# Joins a k3s cluster, and says nothing of labels or taints: hcloud-pools adds those.
# The address and the token are placeholders. Keep the real file out of version control.
# Pods can read user-data, so never use the server token. This file has a fixed token so that it
# runs without Kubernetes. k3s/user-data.yaml gives each server its own, which is safer.
write_files:
  - path: /etc/rancher/k3s/config.yaml
    permissions: '0600'
    content: |
      server: https://10.0.0.2:6443
      token: REPLACE-WITH-THE-JOIN-TOKEN
      kubelet-arg:
        - cloud-provider=external
runcmd:
  - curl -sfL https://get.k3s.io | sh -s - agent
