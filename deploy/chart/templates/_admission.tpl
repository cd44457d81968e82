{{/*
A ValidatingAdmissionPolicy for the requests of one ServiceAccount of the release's namespace, and
its binding. Takes root, name, account and spec (YAML). `annotations` is optional.
*/}}
{{- define "hcloud-pools.admissionPolicy" -}}
{{- $metadata := pick . "name" "annotations" -}}
{{- $_ := set $metadata "labels" (include "hcloud-pools.labels" (list .root) | fromYaml) -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-hcloud-pools
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ .account }}'
  {{- .spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end -}}

{{/* Allows only the patches of detachPod and reattachPod in src/kubernetes/pod-client.ts. */}}
{{- define "hcloud-pools.podPatchPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: ['']
      apiVersions: ['*']
      resources: [pods]
      operations: [UPDATE]
variables:
  - name: hashKeys
    expression: "['pod-template-hash', 'hcloud-pools/detached']"
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: oldLabels
    expression: oldObject.metadata.?labels.orValue({})
  - name: hashes
    expression: variables.hashKeys.filter(key, key in variables.labels).map(key, variables.labels[key])
  - name: owners
    expression: object.metadata.?ownerReferences.orValue([])
  - name: oldOwners
    expression: oldObject.metadata.?ownerReferences.orValue([])
  - name: addedOwners
    expression: variables.owners.filter(owner, !(owner in variables.oldOwners))
  - name: removedOwners
    expression: variables.oldOwners.filter(owner, !(owner in variables.owners))
validations:
  - message: hcloud-pools may change only the labels and owner references of a pod
    expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?generateName == oldObject.metadata.?generateName
  - message: hcloud-pools may only move the label pod-template-hash to hcloud-pools/detached and back
    expression: >-
      size(variables.hashes) == 1 &&
      variables.hashKeys.exists(key, variables.oldLabels[?key] == optional.of(variables.hashes[0])) &&
      variables.labels.all(key, key in variables.hashKeys || key in variables.oldLabels) &&
      variables.oldLabels.all(key, key in variables.hashKeys || variables.labels[?key] == variables.oldLabels[?key])
  - message: hcloud-pools may only add or remove a non-controller owner reference to the Deployment of a detached pod
    expression: >-
      (size(variables.addedOwners) == 0 || 'hcloud-pools/detached' in variables.labels) &&
      (size(variables.removedOwners) == 0 || 'hcloud-pools/detached' in variables.oldLabels) &&
      (variables.addedOwners + variables.removedOwners).all(owner,
        owner.apiVersion == 'apps/v1' && owner.kind == 'Deployment' &&
        !has(owner.controller) && !has(owner.blockOwnerDeletion))
{{- end -}}
