{{/* What the Deployment's pods and the uninstall Job's have in common. */}}
{{- define "hcloud-pools.podSettings" -}}
enableServiceLinks: false
dnsPolicy: {{ .Values.dnsPolicy }}
{{ include "hcloud-pools.podSecurity" . }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "hcloud-pools.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
{{- end -}}

{{- define "hcloud-pools.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* What every container of our own image has. */}}
{{- define "hcloud-pools.container" -}}
{{- $image := .Values.image -}}
{{- $repository := required "Set image.repository. docs/guides/install.md shows how to build and push the image." $image.repository -}}
image: {{ printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{ include "hcloud-pools.containerSecurity" . }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml .Values.provider.resources | nindent 2 }}
{{- end -}}

{{- define "hcloud-pools.defaultAffinity" -}}
nodeAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions:
          - { key: hcloud/node-group, operator: DoesNotExist }
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 50
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- include "hcloud-pools.selectorLabels" . | nindent 12 }}
{{- end -}}
