#cloud-config
# Put in your server's address and your CA's hash. Each agent gets a token of its own.
write_files:
  - path: /etc/rancher/rke2/config.yaml
    permissions: '0600'
    content: |
      server: https://10.0.0.2:9345
      token: K10REPLACE-WITH-THE-HASH::__JOIN_TOKEN__
      cloud-provider-name: external
runcmd:
  - curl -sfL https://get.rke2.io | INSTALL_RKE2_TYPE=agent sh -
  - systemctl enable --now rke2-agent
