{{- define "hcloud-pools.nodeDeletePolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: ['']
      apiVersions: ['*']
      resources: [nodes]
      operations: [DELETE]
validations:
  - message: hcloud-pools may delete only a Node that has the annotation hcloud-pools/drain
    expression: "'hcloud-pools/drain' in oldObject.metadata.?annotations.orValue({})"
{{- end -}}

{{- define "hcloud-pools.drainRules" -}}
# To detach a pod from its ReplicaSet, so that its successor starts before it is evicted.
- apiGroups: ['']
  resources: [pods]
  verbs: [patch]
# A rebuilt server registers a new Node under the same name.
- apiGroups: ['']
  resources: [nodes]
  verbs: [delete]
{{- end -}}

{{- /* The role must never be rendered without its policies. Helm installs nothing where their API is missing. */ -}}
{{- $account := include "hcloud-pools.name" . -}}
{{- $prefix := printf "%s.%s" $account .Release.Namespace -}}
{{- $common := dict "root" . "account" $account -}}
{{ include "hcloud-pools.admissionPolicy" (merge (dict "name" (printf "%s.patch-pods" $prefix) "spec" (include "hcloud-pools.podPatchPolicy" .)) $common) }}
{{ include "hcloud-pools.admissionPolicy" (merge (dict "name" (printf "%s.delete-nodes" $prefix) "spec" (include "hcloud-pools.nodeDeletePolicy" .)) $common) }}
{{ include "hcloud-pools.grant" (merge (dict "name" (printf "%s:drain" (include "hcloud-pools.globalName" .)) "rules" (include "hcloud-pools.drainRules" .)) $common) }}
