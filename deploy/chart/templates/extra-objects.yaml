{{- range .Values.extraObjects }}
---
{{- if kindIs "string" . }}
{{ tpl . $ }}
{{- else }}
{{- /* `helm install` would fill in the namespace, but `helm template | kubectl apply` would not. */}}
{{ mergeOverwrite (dict "metadata" (dict "namespace" $.Release.Namespace)) . | toYaml }}
{{- end }}
{{- end }}
