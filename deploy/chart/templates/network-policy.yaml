{{/*
Fails an upgrade that would block a running autoscaler: a pod that mounts our cloud-config, and that
no entry of autoscalerLabels matches. `lookup` finds nothing under `helm template`.
*/}}
{{- define "hcloud-pools.checkAutoscalerIsAdmitted" -}}
{{- $configMap := printf "%s-cloud-config" (include "hcloud-pools.name" .) -}}
{{- range $pod := (lookup "v1" "Pod" .Release.Namespace "").items -}}
  {{- $isAutoscaler := false -}}
  {{- range $pod.spec.volumes -}}
    {{- if eq (dig "configMap" "name" "" .) $configMap }}{{ $isAutoscaler = true }}{{ end -}}
  {{- end -}}
  {{- /* The chart's own pod mounts it too, until an upgrade from sidecar mode has replaced that pod. */ -}}
  {{- $selectors := append $.Values.networkPolicy.autoscalerLabels (include "hcloud-pools.selectorLabels" $ | fromYaml) -}}
  {{- $labels := $pod.metadata.labels | default dict -}}
  {{- $isMatched := false -}}
  {{- range $selectors -}}
    {{- if deepEqual $labels (mergeOverwrite (deepCopy $labels) .) }}{{ $isMatched = true }}{{ end -}}
  {{- end -}}
  {{- if and $isAutoscaler $pod.spec.hostNetwork -}}
    {{- fail (printf "The NetworkPolicy would block the autoscaler pod %s, which uses the host's network. Add its node's ipBlock to networkPolicy.extraPeers." $pod.metadata.name) -}}
  {{- else if and $isAutoscaler (not $isMatched) -}}
    {{- fail (printf "The NetworkPolicy would block the autoscaler pod %s, whose labels are %s. Add one of them to networkPolicy.autoscalerLabels." $pod.metadata.name (toJson $labels)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- if and (eq .Values.mode "standalone") .Values.networkPolicy.enabled -}}
{{- $peers := .Values.networkPolicy.extraPeers | default list -}}
{{- if not $peers }}{{ include "hcloud-pools.checkAutoscalerIsAdmitted" . }}{{ end -}}
{{- range .Values.networkPolicy.autoscalerLabels -}}
  {{- $peers = append $peers (dict "podSelector" (dict "matchLabels" .)) -}}
{{- end -}}
{{- /* An empty `from` admits every source. */ -}}
{{- if not $peers }}{{ fail "networkPolicy.autoscalerLabels and networkPolicy.extraPeers are both empty. Name the autoscaler in one of them." }}{{ end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "hcloud-pools.metadata" (list . (include "hcloud-pools.name" .)) }}
spec:
  podSelector:
    matchLabels:
      {{- include "hcloud-pools.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # The autoscaler sends the expander no client certificate, so only this rule protects that port.
    - ports: [{ port: 8086 }, { port: 8087 }]
      from:
        {{- toYaml $peers | nindent 8 }}
    # Metrics and probes, from any source.
    - ports: [{ port: 9090 }]
{{- end }}
