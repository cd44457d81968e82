# yaml-language-server: $schema=../schema/pools.schema.json
#
# Three tiers that never share a node: each pod selects its tier's label.
# Try it with no token and no bill: hcloud-pools serve --config examples/pools.yaml --simulate
cluster: demo

defaults:
  image: ubuntu-24.04
  location: fsn1
  bootstrap: k3s
  userDataFile: join.yaml
  network: k8s
  sshKeys: [admin]
  firewalls: [nodes]

pools:
  l1:
    max: 10
    serverType: cpx22
    labels: [abc.io/l1]

  l2:
    max: 10
    serverType: [cx33, cpx32] # the second when the first is sold out
    labels: [abc.io/l2]

  l3:
    max: 5
    serverType: ccx13
    labels: [abc.io/l3]
    taints: ['dedicated=l3:NoSchedule']
    serverLabels: { backup: nightly }
    kubelet:
      kubeReserved: { memory: 300Mi }
