# Replace this file with your cluster's worker.yaml, and keep that out of version control.
version: v1alpha1
machine:
  type: worker
  token: REPLACE-WITH-THE-MACHINE-TOKEN
  ca:
    crt: UkVQTEFDRQ==
  kubelet:
    image: ghcr.io/siderolabs/kubelet:v1.34.1
    extraArgs:
      cloud-provider: external
cluster:
  controlPlane:
    endpoint: https://10.0.0.2:6443
  token: REPLACE-WITH-THE-BOOTSTRAP-TOKEN
  ca:
    crt: UkVQTEFDRQ==
