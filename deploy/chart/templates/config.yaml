{{- $name := include "hcloud-pools.name" . -}}
{{- $config := pick .Values "cluster" "defaults" "pools" "importServerLabels" | deepCopy -}}

{{- if .Values.existingConfigMap -}}
  {{- range $key, $value := $config -}}
    {{- if $value }}{{ fail (printf "%s would be ignored, since existingConfigMap is set. Remove one of the two." $key) }}{{ end -}}
  {{- end -}}
{{- else -}}
  {{- $_ := required "Set cluster, the name that marks servers as this cluster's, or existingConfigMap." $config.cluster -}}
  {{- $defaults := $config.defaults | default dict -}}
  {{- $_ := set $config "pools" ($config.pools | default dict) -}}
  {{- with .Values.autoscaler.extraStartupTaints -}}
    {{- $_ := set $config "autoscaler" (dict "extraStartupTaints" .) -}}
  {{- end -}}

  {{- $layers := list (dict "path" "defaults" "layer" $defaults "defaults" dict) -}}
  {{- range $pool, $layer := $config.pools -}}
    {{- if kindIs "invalid" $layer -}}
      {{- fail (printf "pools.%s is null. Write {} for a pool that has only the defaults, or leave the key out." $pool) -}}
    {{- end -}}
    {{- range $key := list "serverType" "location" -}}
      {{- $_ := required (printf "pools.%s.%s is missing. Set it in the pool or in defaults." $pool $key) (pluck $key $layer $defaults | first) -}}
    {{- end -}}
    {{- $layers = append $layers (dict "path" (printf "pools.%s" $pool) "layer" $layer "defaults" $defaults) -}}
  {{- end -}}

  {{- /* Each userData becomes a userDataFile in the same place, so overrides work as before. */ -}}
  {{- $userData := dict -}}
  {{- range $layers -}}
    {{- include "hcloud-pools.checkNullLabels" . -}}
    {{- if kindIs "string" .layer.userData -}}
      {{- /* With no Secret to find a userDataFile in, this is that file, as --set-file hands it over. */ -}}
      {{- if and .layer.userDataFile $.Values.userDataSecret -}}
        {{- fail (printf "%s has both userData and userDataFile. Keep one of the two." .path) -}}
      {{- end -}}
      {{- $file := printf "%s.userData" .path -}}
      {{- $_ := set $userData $file (b64enc .layer.userData) -}}
      {{- $_ := set (unset .layer "userData") "userDataFile" $file -}}
    {{- else if .layer.userDataFile -}}
      {{- if not (and $.Values.userDataSecret (regexMatch `^(\./)?[\w.-]+$` (toString .layer.userDataFile))) -}}
        {{- fail (printf "%[1]s.userDataFile must be a key of a Secret, with no folder. Put the file in one, and name the Secret in userDataSecret. Or, with no userDataSecret, pass --set-file %[1]s.userData=FILE." .path) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "hcloud-pools.metadata" (list . $name) }}
data:
  pools.yaml: |
    {{- toYaml $config | nindent 4 }}
---
# Present even when empty, so that the first inline user-data does not change the pod.
apiVersion: v1
kind: Secret
{{ include "hcloud-pools.metadata" (list . (printf "%s-inline-user-data" $name)) }}
data:
  {{- toYaml $userData | nindent 2 }}
{{- end }}
