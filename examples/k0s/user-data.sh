#!/bin/sh
# The token is a placeholder. Keep the real file out of version control.
set -eu

# shellcheck source=/dev/null
. /etc/hcloud-pools/pool.env

curl -sSfL https://get.k0s.sh | sh
mkdir -p /etc/k0s
(umask 077 && echo REPLACE-WITH-THE-JOIN-TOKEN >/etc/k0s/token)

k0s install worker --token-file=/etc/k0s/token --enable-cloud-provider \
  --labels="$NODE_LABELS" \
  ${NODE_TAINTS:+--taints="$NODE_TAINTS"} \
  ${KUBELET_ARGS:+--kubelet-extra-args="$KUBELET_ARGS"}
k0s start
