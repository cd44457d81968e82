{{/* Helm reads `key:` as null, which would silently lose a label that was meant to be valueless. */}}
{{- define "hcloud-pools.checkNullLabels" -}}
{{- range $field := list "labels" "serverLabels" "nodeLabels" -}}
  {{- $inherited := include "hcloud-pools.labelEntries" (get $.defaults $field) | fromJson -}}
  {{- range $key, $value := include "hcloud-pools.labelEntries" (get $.layer $field) | fromJson -}}
    {{- if and (kindIs "invalid" $value) (not (hasKey $inherited $key)) -}}
      {{- fail (printf "%s.%s: %s is null, but there is no default to remove. For a label without a value, write \"\"." $.path $field $key) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Labels in any of their forms, as a JSON map of keys. A null value stays null. */}}
{{- define "hcloud-pools.labelEntries" -}}
{{- $entries := dict -}}
{{- range $item := ternary . (list .) (kindIs "slice" .) -}}
  {{- if kindIs "map" $item -}}
    {{- range $key, $value := $item }}{{ $_ := set $entries $key $value }}{{ end -}}
  {{- else if $item -}}
    {{- $_ := set $entries (splitList "=" $item | first) "" -}}
  {{- end -}}
{{- end -}}
{{- toJson $entries -}}
{{- end -}}
