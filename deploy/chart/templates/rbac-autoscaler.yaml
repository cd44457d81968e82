{{- define "hcloud-pools.autoscalerClusterRules" -}}
# It waits at start until it has listed each of these.
- apiGroups: ['']
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]
# To scale down, it taints a Node, evicts its pods and sees them go.
- apiGroups: ['']
  resources: [nodes]
  verbs: [get, update]
- apiGroups: ['']
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: ['']
  resources: [pods]
  verbs: [get]
- apiGroups: ['']
  resources: [events]
  verbs: [create, patch]
{{- with .Values.autoscaler.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "hcloud-pools.autoscalerNamespaceRules" -}}
{{- $args := .Values.autoscaler.extraArgs | default dict -}}
{{- if get $args "expander" | toString | contains "priority" -}}
# The priority expander watches every ConfigMap here.
- apiGroups: ['']
  resources: [configmaps]
  verbs: [list, watch]
{{ end -}}
# For its status. `create` cannot be limited by name.
- apiGroups: ['']
  resources: [configmaps]
  verbs: [create]
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [{{ get $args "status-config-map-name" | default "cluster-autoscaler-status" | quote }}]
  verbs: [get, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# By default the usual Lease, so that an autoscaler left in this namespace and ours never both act.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ get $args "leader-elect-resource-name" | default "cluster-autoscaler" | quote }}]
  verbs: [get, update]
{{- end -}}

{{- if eq .Values.mode "sidecar" -}}
{{- $grant := dict "root" . "account" (include "hcloud-pools.name" .) "name" (printf "%s:autoscaler" (include "hcloud-pools.globalName" .)) -}}
{{ include "hcloud-pools.grant" (merge (dict "rules" (include "hcloud-pools.autoscalerClusterRules" .)) $grant) }}
{{ include "hcloud-pools.grant" (merge (dict "rules" (include "hcloud-pools.autoscalerNamespaceRules" .) "namespace" .Release.Namespace) $grant) }}
{{- end }}
