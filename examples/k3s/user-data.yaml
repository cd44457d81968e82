#cloud-config
# Put in your server's address and your CA's hash. Each agent gets a token of its own.
runcmd:
  - >-
    curl -sfL https://get.k3s.io |
    K3S_URL=https://10.0.0.2:6443 K3S_TOKEN=K10REPLACE-WITH-THE-HASH::__JOIN_TOKEN__
    sh -s - agent --kubelet-arg=cloud-provider=external
