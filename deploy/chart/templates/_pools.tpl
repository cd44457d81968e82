{{/* Takes the root context and a pool key that replaces its default. Gives the values that pools set, as a JSON list. */}}
{{- define "hcloud-pools.poolValues" -}}
{{- $root := first . -}}
{{- $key := last . -}}
{{- $values := list -}}
{{- range $own := $root.Values.pools -}}
  {{- $values = append $values (pluck $key (default dict $own) (default dict $root.Values.defaults) | first) -}}
{{- end -}}
{{- compact $values | toJson -}}
{{- end -}}
