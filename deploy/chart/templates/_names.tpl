{{/* Leaves room for suffixes. An umbrella chart's alias, which may be `hcloud_Pools`, becomes .Chart.Name. */}}
{{- define "hcloud-pools.name" -}}
{{- $chart := .Values.nameOverride | default .Chart.Name -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | lower | replace "." "-" | replace "_" "-" | trunc 49 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, which a release in another must not share. */}}
{{- define "hcloud-pools.globalName" -}}
{{ include "hcloud-pools.name" . }}:{{ .Release.Namespace }}
{{- end -}}

{{/* A Deployment's selector cannot change, so commonLabels stay out of it. */}}
{{- define "hcloud-pools.selectorLabels" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the root context, then any maps of the object's own labels. */}}
{{- define "hcloud-pools.labels" -}}
{{- $root := first . -}}
{{- $labels := dict -}}
{{- range concat (list $root.Values.commonLabels) (rest .) (list (include "hcloud-pools.selectorLabels" $root | fromYaml)) -}}
  {{- range $key, $value := . }}{{ $_ := set $labels $key $value }}{{ end -}}
{{- end -}}
{{- toYaml $labels -}}
{{- end -}}

{{/* Takes the root context, a name, then any maps of the object's own labels. */}}
{{- define "hcloud-pools.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "hcloud-pools.labels" (prepend (slice . 2) $root) | nindent 4 }}
{{- end -}}

{{- define "hcloud-pools.serviceHost" -}}
{{ include "hcloud-pools.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "hcloud-pools.serverTlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-server-tls" (include "hcloud-pools.name" .)) }}
{{- end -}}
