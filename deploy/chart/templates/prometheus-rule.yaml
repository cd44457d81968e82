{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "hcloud-pools.metadata" (list . (include "hcloud-pools.name" .) .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "alerts.yaml" | trim | nindent 2 }}
{{- end }}
