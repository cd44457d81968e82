#cloud-config
# Put in your API server's address and your CA's hash. Each server gets a token of its own.
write_files:
  - path: /etc/modules-load.d/kubernetes.conf
    content: br_netfilter
  - path: /etc/sysctl.d/kubernetes.conf
    content: net.ipv4.ip_forward = 1
  - path: /etc/apt/sources.list.d/kubernetes.list
    content: deb [signed-by=/etc/apt/kubernetes.asc] https://pkgs.k8s.io/core:/stable:/v1.34/deb/ /
runcmd:
  - modprobe br_netfilter
  - sysctl --system
  - curl -fsSL https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key >/etc/apt/kubernetes.asc
  - apt-get update
  - apt-get install -y containerd kubelet kubeadm
  - mkdir -p /etc/containerd
  - containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
  - systemctl restart containerd
  - echo KUBELET_EXTRA_ARGS=--cloud-provider=external >/etc/default/kubelet
  - kubeadm join 10.0.0.2:6443 --token __JOIN_TOKEN__ --discovery-token-ca-cert-hash sha256:REPLACE-WITH-THE-HASH
