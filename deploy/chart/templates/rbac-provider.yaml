{{- define "hcloud-pools.providerRules" -}}
- apiGroups: ['']
  resources: [nodes]
  verbs: [list, watch, patch]
# To simulate a drain and follow it. Any Node can be annotated for replacement, in any pool.
- apiGroups: ['']
  resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [pods/eviction]
  verbs: [create]
# Its UID tells this cluster's servers from those of a cluster with a copied config.
- apiGroups: ['']
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- end -}}

{{- define "hcloud-pools.nodeEventRules" -}}
# Events about Nodes live in the namespace `default`.
- apiGroups: ['']
  resources: [events]
  verbs: [create, patch]
{{- end -}}

{{- $name := include "hcloud-pools.name" . -}}
{{- $grant := dict "root" . "account" $name "name" (printf "%s:provider" (include "hcloud-pools.globalName" .)) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "hcloud-pools.metadata" (list . $name) }}
{{ include "hcloud-pools.grant" (merge (dict "rules" (include "hcloud-pools.providerRules" .)) $grant) }}
{{ include "hcloud-pools.grant" (merge (dict "rules" (include "hcloud-pools.nodeEventRules" .) "namespace" "default") $grant) }}
