{{/* The autoscaler simulates the scheduler of its own minor version. */}}
{{- define "hcloud-pools.autoscalerTag" -}}
{{- $tags := list "v1.30.7" "v1.31.5" "v1.32.7" "v1.33.6" "v1.34.6" "v1.35.3" "v1.36.2" "v1.37.0" -}}
{{- $prefix := printf "v1.%d." (semver .Capabilities.KubeVersion.Version).Minor -}}
{{- $match := last $tags -}}
{{- range $tags -}}
  {{- if hasPrefix $prefix . }}{{ $match = . }}{{ end -}}
{{- end -}}
{{- .Values.autoscaler.image.tag | default $match -}}
{{- end -}}

{{/* KNOWN_STARTUP_TAINT_KEYS of src/pools/taints.ts, which a test compares it with. */}}
{{- define "hcloud-pools.knownStartupTaints" -}}
- node.cilium.io/agent-not-ready
- cni.istio.io/not-ready
- s3.csi.aws.com/agent-not-ready
{{- end -}}

{{/*
The autoscaler fixes a scale-up's deadline while its servers start, which is when the provider must
withhold a pool's own options from 1.35 and 1.36. So for those versions, and for an unknown one, the
flag is raised to the longest maxNodeProvisionTime of any pool.
*/}}
{{- define "hcloud-pools.raiseProvisionTime" -}}
{{- $flag := "max-node-provision-time" -}}
{{- /* Helm parses a duration only to add it to a date. */ -}}
{{- $now := now -}}
{{- range include "hcloud-pools.poolValues" (list .root "autoscaling") | fromJsonArray -}}
  {{- $current := get $.flags $flag | default "15m" | toString -}}
  {{- if (dateModify (toString .maxNodeProvisionTime) $now).After (dateModify $current $now) -}}
    {{- $_ := set $.flags $flag .maxNodeProvisionTime -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Points `grpc` at the provider's expander, unless the flags name another. */}}
{{- define "hcloud-pools.addExpander" -}}
{{- $expanders := get .flags "expander" | toString | splitList "," -}}
{{- /* The chart writes no ConfigMap for `priority`, so `grpc` must choose among a pool's offerings. */ -}}
{{- $hasOrderedList := false -}}
{{- range $key := list "serverType" "location" -}}
  {{- range include "hcloud-pools.poolValues" (list $.root $key) | fromJsonArray -}}
    {{- if or (kindIs "map" .) (and (kindIs "slice" .) (gt (len .) 1)) }}{{ $hasOrderedList = true }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- if and $hasOrderedList (has "priority" $expanders) (not (has "grpc" $expanders)) -}}
  {{- $_ := set .flags "expander" (replace "priority" "priority,grpc" .flags.expander) -}}
  {{- $expanders = append $expanders "grpc" -}}
{{- end -}}
{{- if and (has "grpc" $expanders) (not (get .flags "grpc-expander-url")) -}}
  {{- $standalone := eq .root.Values.mode "standalone" -}}
  {{- $_ := set .flags "grpc-expander-url" (printf "%s:8087" (ternary (include "hcloud-pools.serviceHost" .root) "127.0.0.1" $standalone)) -}}
  {{- $_ := set .flags "grpc-expander-cert" (ternary "/etc/cluster-autoscaler-tls/ca.crt" "/etc/hcloud-pools-expander/tls.crt" $standalone) -}}
{{- end -}}
{{- end -}}

{{- define "hcloud-pools.autoscalerArgs" -}}
{{- $flags := deepCopy .Values.autoscaler.extraArgs -}}
{{- $version := include "hcloud-pools.autoscalerTag" . | regexFind `^v1\.\d+` -}}
{{- if or (eq .Values.mode "standalone") (has $version (list "" "v1.35" "v1.36")) -}}
  {{- include "hcloud-pools.raiseProvisionTime" (dict "root" . "flags" $flags) -}}
{{- end -}}
{{- include "hcloud-pools.addExpander" (dict "root" . "flags" $flags) -}}
- --cloud-provider=externalgrpc
- --cloud-config=/etc/cluster-autoscaler/cloud-config.yaml
- --namespace={{ .Release.Namespace }}
- --address=:8085
{{- range concat (include "hcloud-pools.knownStartupTaints" . | fromYamlArray) (.Values.autoscaler.extraStartupTaints | default list) | uniq }}
- {{ printf "--startup-taint=%s" . | quote }}
{{- end }}
{{- range $flag, $values := $flags }}
  {{- range ternary $values (list $values) (kindIs "slice" $values) }}
    {{- /* toJson, because Helm prints the number 1000000 as 1e+06. */}}
    {{- if not (kindIs "invalid" .) }}
- {{ printf "--%s=%s" $flag (ternary . (toJson .) (kindIs "string" .)) | quote }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "hcloud-pools.autoscaler" -}}
{{- $image := .Values.autoscaler.image -}}
- name: autoscaler
  image: {{ printf "%s:%s" $image.repository (include "hcloud-pools.autoscalerTag" .) | quote }}
  imagePullPolicy: {{ $image.pullPolicy }}
  {{- include "hcloud-pools.containerSecurity" . | nindent 2 }}
  terminationMessagePolicy: FallbackToLogsOnError
  resources:
    {{- toYaml .Values.autoscaler.resources | nindent 4 }}
  command: [/cluster-autoscaler]
  args:
    {{- include "hcloud-pools.autoscalerArgs" . | nindent 4 }}
  {{- with .Values.autoscaler.extraEnv }}
  env:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  ports:
    - { name: autoscaler, containerPort: 8085 }
  # A standby passes these too.
  readinessProbe:
    httpGet: { path: /health-check, port: autoscaler }
    timeoutSeconds: 5
  livenessProbe:
    httpGet: { path: /health-check, port: autoscaler }
    timeoutSeconds: 5
    failureThreshold: 6
  volumeMounts:
    - { name: cloud-config, mountPath: /etc/cluster-autoscaler, readOnly: true }
    - { name: provider-expander, mountPath: /etc/hcloud-pools-expander, readOnly: true }
    {{- with .Values.autoscaler.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
