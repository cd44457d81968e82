apiVersion: v1
kind: ConfigMap
{{ include "hcloud-pools.metadata" (list . (printf "%s-cloud-config" (include "hcloud-pools.name" .))) }}
data:
  cloud-config.yaml: |
    {{- if eq .Values.mode "standalone" }}
    address: {{ include "hcloud-pools.serviceHost" . }}:8086
    cert: /etc/cluster-autoscaler-tls/tls.crt
    key: /etc/cluster-autoscaler-tls/tls.key
    cacert: /etc/cluster-autoscaler-tls/ca.crt
    {{- else }}
    address: 127.0.0.1:8086
    {{- end }}
