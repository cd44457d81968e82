{{/* Takes taints in any of their forms. Gives their keys, one a line. */}}
{{- define "hcloud-pools.taintKeys" -}}
{{- range $item := ternary . (list .) (kindIs "slice" .) -}}
  {{- if kindIs "string" $item -}}
    {{- regexFind "^[^=:]*" $item | println -}}
  {{- else if and $item $item.key $item.effect -}}
    {{- println $item.key -}}
  {{- else -}}
    {{- range $key, $value := $item }}{{ if $value }}{{ println $key }}{{ end }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "hcloud-pools.sparePod" -}}
{{- $pool := get (default dict .root.Values.pools) .pool | default dict -}}
{{- $tolerations := .spare.tolerations | default list -}}
{{- /* By key, since a pod that tolerates everything returns to the Node that it is drained from. */ -}}
{{- range pluck "taints" (default dict .root.Values.defaults) $pool | compact -}}
  {{- range include "hcloud-pools.taintKeys" . | splitList "\n" | compact -}}
    {{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") -}}
  {{- end -}}
{{- end -}}
priorityClassName: {{ .priorityClass }}
terminationGracePeriodSeconds: 0
automountServiceAccountToken: false
enableServiceLinks: false
nodeSelector:
  hcloud/node-group: {{ quote .pool }}
tolerations: {{ uniq $tolerations | toJson }}
imagePullSecrets: {{ .root.Values.imagePullSecrets | default list | toJson }}
{{ include "hcloud-pools.podSecurity" . }}
containers:
  - name: placeholder
    image: {{ .spare.image | default "registry.k8s.io/pause:3.10" | quote }}
    {{- include "hcloud-pools.containerSecurity" . | nindent 4 }}
    resources:
      requests: {{ pick .spare "cpu" "memory" | toJson }}
{{- end -}}

{{- $name := include "hcloud-pools.name" . -}}
{{- $priorityClass := printf "%s-spare.%s" $name .Release.Namespace -}}
{{- if .Values.spare | default dict | values | compact }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $priorityClass }}
  labels:
    {{- include "hcloud-pools.labels" (list .) | nindent 4 }}
description: Placeholder pods, which any other pod displaces.
# The lowest for which the autoscaler still buys a server.
value: -10
preemptionPolicy: Never
{{- end }}

{{- range $pool, $spare := .Values.spare }}
{{- if $spare }}
{{- if not (or $.Values.existingConfigMap (hasKey (default dict $.Values.pools) $pool)) }}
  {{- fail (printf "spare.%s names no pool. There are: %s." $pool (default dict $.Values.pools | keys | sortAlpha | join ", ")) }}
{{- end }}
{{- $pod := include "hcloud-pools.sparePod" (dict "root" $ "pool" $pool "spare" $spare "priorityClass" $priorityClass) }}
{{- /* Not the chart's selector labels, which the provider's budget and monitor select. */}}
{{- $own := dict "hcloud-pools/spare" $pool }}
---
# Neither Helm nor Flux waits for the pods of a StatefulSet that is updated OnDelete. Such pods
# keep their spec, so each spec has its own range of ordinals, and the controller replaces them.
apiVersion: apps/v1
kind: StatefulSet
{{ include "hcloud-pools.metadata" (list $ (printf "%s-spare-%s" (trunc 37 $name | trimSuffix "-") (sha256sum $pool | trunc 8)) $own) }}
spec:
  {{- if hasKey $spare "replicas" }}
  replicas: {{ $spare.replicas }}
  {{- end }}
  ordinals:
    start: {{ mod (sha256sum $pod | adler32sum) 199999 | mul 10000 }}
  serviceName: {{ $name }}-spare
  podManagementPolicy: Parallel
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: {{ toJson $own }}
  template:
    metadata:
      labels: {{ merge (dict) $own (default dict $.Values.commonLabels) | toJson }}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'
    spec:
      {{- $pod | nindent 6 }}
{{- end }}
{{- end }}
