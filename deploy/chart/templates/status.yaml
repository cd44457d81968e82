{{- define "hcloud-pools.statusRules" -}}
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [{{ include "hcloud-pools.name" . }}-status]
  verbs: [get, patch]
- apiGroups: ['']
  resources: [events]
  verbs: [create, patch]
{{- end -}}

{{- $name := include "hcloud-pools.name" . -}}
{{- /* The provider fills it. It is made here, since the right to create one would cover any name. */ -}}
apiVersion: v1
kind: ConfigMap
{{ include "hcloud-pools.metadata" (list . (printf "%s-status" $name)) }}
{{ include "hcloud-pools.grant" (dict "root" . "account" $name "name" (printf "%s:status" $name) "namespace" .Release.Namespace "rules" (include "hcloud-pools.statusRules" .)) }}
