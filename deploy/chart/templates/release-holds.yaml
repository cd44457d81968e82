{{- define "hcloud-pools.releaseHoldsJob" -}}
activeDeadlineSeconds: 120
backoffLimit: 3
ttlSecondsAfterFinished: 86400
template:
  {{- with .Values.commonLabels }}
  metadata:
    labels:
      {{- toYaml . | nindent 6 }}
  {{- end }}
  spec:
    restartPolicy: Never
    serviceAccountName: {{ include "hcloud-pools.name" . }}-release-holds
    {{- include "hcloud-pools.podSettings" . | nindent 4 }}
    containers:
      - name: release-holds
        {{- include "hcloud-pools.container" . | nindent 8 }}
        args:
          - release-holds
          {{- with .Values.cluster }}
          - {{ printf "--cluster=%s" . | quote }}
          {{- end }}
{{- end -}}

{{- define "hcloud-pools.releaseHoldsRules" -}}
- apiGroups: ['']
  resources: [nodes, pods]
  verbs: [list, patch]
{{- end -}}

{{- if .Values.releaseHolds.enabled -}}
{{- $name := include "hcloud-pools.name" . -}}
{{- $account := printf "%s-release-holds" $name -}}
{{- /* After the delete, the provider has lost its permissions and can place no new hold. */ -}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{- $common := dict "root" . "account" $account "annotations" $hook -}}
{{- /* The release's own policy has been deleted by then. This one is created before the role. */ -}}
{{- $policy := dict "name" (printf "%s.%s.release-holds" $name .Release.Namespace) "spec" (include "hcloud-pools.podPatchPolicy" .) "annotations" (dict "helm.sh/hook-weight" "-1") -}}
{{- $job := include "hcloud-pools.releaseHoldsJob" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "hcloud-pools.metadata" (list . $account) }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
{{ include "hcloud-pools.admissionPolicy" (merge $policy $common) }}
{{ include "hcloud-pools.grant" (merge (dict "name" (printf "%s:release-holds" (include "hcloud-pools.globalName" .)) "rules" (include "hcloud-pools.releaseHoldsRules" .)) $common) }}
---
apiVersion: batch/v1
kind: Job
{{- /* kubectl applies a hook like any object, and a Job's pod cannot change. So each spec has its own name. */}}
{{ include "hcloud-pools.metadata" (list . (printf "%s-release-holds-%s" (trunc 40 $name) (sha256sum $job | trunc 8))) }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: '1'
    # A failed Job stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- $job | nindent 2 }}
{{- end }}
