# yaml-language-server: $schema=../../schema/pools.schema.json
cluster: prod

defaults:
  image: os=talos # the newest snapshot with this label
  location: fsn1
  bootstrap: talos
  userDataFile: worker.yaml
  network: k8s

pools:
  database:
    max: 5
    serverType: ccx13
    labels: { tier: database }
    taints: ['dedicated=database:NoSchedule']
    kubelet: { maxPods: 50, kubeReserved: { memory: 300Mi } }
