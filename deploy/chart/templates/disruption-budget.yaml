{{- if and (eq .Values.mode "sidecar") (gt (int .Values.autoscaler.replicas) 1) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "hcloud-pools.metadata" (list . (include "hcloud-pools.name" .)) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hcloud-pools.selectorLabels" . | nindent 6 }}
{{- end }}
