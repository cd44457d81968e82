# yaml-language-server: $schema=../../schema/pools.schema.json
cluster: prod

defaults:
  image: ubuntu-24.04
  location: fsn1
  bootstrap: custom
  userDataFile: user-data.sh
  network: k8s

pools:
  database:
    max: 5
    serverType: ccx13
    labels: { tier: database }
    taints: ['dedicated=database:NoSchedule']
    kubelet: { maxPods: 50, kubeReserved: { memory: 300Mi } }
