{{/*
A role and its binding to a ServiceAccount of the release's namespace. Takes root, name, account and
rules (YAML). With `namespace` it is a Role, and otherwise a ClusterRole. `annotations` is optional.
*/}}
{{- define "hcloud-pools.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
{{- $metadata := pick . "name" "namespace" "annotations" -}}
{{- $_ := set $metadata "labels" (include "hcloud-pools.labels" (list .root) | fromYaml) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end -}}
