{{- define "hcloud-pools.joinTokenPolicy" -}}
{{- $groups := list -}}
{{- range list "kubeadm" "k3s" "rke2" -}}
  {{- $groups = append $groups (printf "system:bootstrappers:%s:default-node-token" . | b64enc) -}}
{{- end -}}
matchConstraints:
  resourceRules:
    - apiGroups: ['']
      apiVersions: ['*']
      resources: [secrets]
      operations: [CREATE, DELETE]
variables:
  - name: secret
    expression: "request.operation == 'DELETE' ? oldObject : object"
  - name: data
    expression: variables.secret.?data.orValue({})
validations:
  - message: hcloud-pools may only create and delete bootstrap tokens with its label
    expression: >-
      variables.secret.type == 'bootstrap.kubernetes.io/token' &&
      variables.secret.metadata.name.matches('^bootstrap-token-[a-z0-9]{6}$') &&
      'hcloud-pools/cluster' in variables.secret.metadata.?labels.orValue({})
  # A Secret's values are in base64 here.
  - message: hcloud-pools may only create and delete tokens that expire, and can only join nodes
    expression: >-
      variables.data[?'auth-extra-groups'].orValue('') in {{ toJson $groups }} &&
      variables.data[?'expiration'].orValue('') != ''
{{- end -}}

{{- if .Values.joinTokens.enabled -}}
{{- $account := include "hcloud-pools.name" . -}}
{{- $common := dict "root" . "account" $account "name" (printf "%s.%s.join-tokens" $account .Release.Namespace) -}}
{{- /* RBAC cannot tell one kind of Secret from another, so the policy narrows the Role. */ -}}
{{ include "hcloud-pools.admissionPolicy" (merge (dict "spec" (include "hcloud-pools.joinTokenPolicy" .)) $common) }}
{{ include "hcloud-pools.grant" (merge (dict "namespace" "kube-system" "rules" "- { apiGroups: [''], resources: [secrets], verbs: [create, delete] }") $common) }}
{{- end }}
