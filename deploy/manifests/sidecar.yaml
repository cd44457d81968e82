# Generated from deploy/chart. Before you apply it, see "Plain manifests" in docs/guides/install.md.
---
# Source: hcloud-pools/templates/rbac-provider.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hcloud-pools
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
---
# Source: hcloud-pools/templates/cloud-config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: hcloud-pools-cloud-config
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
data:
  cloud-config.yaml: |
    address: 127.0.0.1:8086
---
# Source: hcloud-pools/templates/status.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: hcloud-pools-status
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
---
# Source: hcloud-pools/templates/rbac-autoscaler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:autoscaler
rules:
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
---
# Source: hcloud-pools/templates/rbac-drain.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:drain
rules:
  # To detach a pod from its ReplicaSet, so that its successor starts before it is evicted.
  - apiGroups: ['']
    resources: [pods]
    verbs: [patch]
  # A rebuilt server registers a new Node under the same name.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [delete]
---
# Source: hcloud-pools/templates/rbac-provider.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:provider
rules:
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
---
# Source: hcloud-pools/templates/rbac-autoscaler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:autoscaler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcloud-pools:kube-system:autoscaler
subjects:
  - kind: ServiceAccount
    name: hcloud-pools
    namespace: "kube-system"
---
# Source: hcloud-pools/templates/rbac-drain.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:drain
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcloud-pools:kube-system:drain
subjects:
  - kind: ServiceAccount
    name: hcloud-pools
    namespace: "kube-system"
---
# Source: hcloud-pools/templates/rbac-provider.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:provider
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcloud-pools:kube-system:provider
subjects:
  - kind: ServiceAccount
    name: hcloud-pools
    namespace: "kube-system"
---
# Source: hcloud-pools/templates/rbac-autoscaler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:autoscaler
  namespace: kube-system
rules:
  # For its status. `create` cannot be limited by name.
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [create]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: ["cluster-autoscaler-status"]
    verbs: [get, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # By default the usual Lease, so that an autoscaler left in this namespace and ours never both act.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["cluster-autoscaler"]
    verbs: [get, update]
---
# Source: hcloud-pools/templates/rbac-provider.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:provider
  namespace: default
rules:
  # Events about Nodes live in the namespace `default`.
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
---
# Source: hcloud-pools/templates/status.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:status
  namespace: kube-system
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [hcloud-pools-status]
    verbs: [get, patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
---
# Source: hcloud-pools/templates/rbac-autoscaler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:autoscaler
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hcloud-pools:kube-system:autoscaler
subjects:
  - kind: ServiceAccount
    name: hcloud-pools
    namespace: "kube-system"
---
# Source: hcloud-pools/templates/rbac-provider.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:kube-system:provider
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hcloud-pools:kube-system:provider
subjects:
  - kind: ServiceAccount
    name: hcloud-pools
    namespace: "kube-system"
---
# Source: hcloud-pools/templates/status.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools:status
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hcloud-pools:status
subjects:
  - kind: ServiceAccount
    name: hcloud-pools
    namespace: "kube-system"
---
# Source: hcloud-pools/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hcloud-pools
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      app.kubernetes.io/name: "hcloud-pools"
      app.kubernetes.io/instance: "hcloud-pools"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: hcloud-pools
        app.kubernetes.io/name: hcloud-pools
        hcloud-pools/provider: "true"
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        kubectl.kubernetes.io/default-container: provider
    spec:
      serviceAccountName: hcloud-pools
      enableServiceLinks: false
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-cluster-critical
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
      - key: node-role.kubernetes.io/master
        operator: Exists
      - key: node-role.kubernetes.io/etcd
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      - key: node.cloudprovider.kubernetes.io/uninitialized
        operator: Exists
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - { key: hcloud/node-group, operator: DoesNotExist }
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: "hcloud-pools"
                    app.kubernetes.io/instance: "hcloud-pools"
      initContainers:
        - name: provider
          image: "registry.example.com/hcloud-pools:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 200Mi
          # A native sidecar: ready before the autoscaler starts, and stopped after it.
          restartPolicy: Always
          args:
            - serve
            - --config=/etc/hcloud-pools/pools.yaml
            - --log-level=info
            - --metrics-listen=:9090
            - --node-sync=on
            - --listen=127.0.0.1:8086
            - --expander-listen=127.0.0.1:8087
            - --expander-cert=/etc/hcloud-pools-expander/tls.crt
          env:
            - { name: HCLOUD_POOLS_CONFIG, value: /etc/hcloud-pools/pools.yaml }
            - { name: HCLOUD_TOKEN_FILE, value: /etc/hcloud-pools-token/token }
            - { name: HCLOUD_POOLS_STATUS, value: "kube-system/hcloud-pools-status" }
            - { name: HCLOUD_POOLS_POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          ports:
            - { name: metrics, containerPort: 9090 }
          # Waits for Hetzner, so that a pod with a bad token never becomes the leader.
          startupProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          # No subPath: the kubelet never updates such a mount.
          volumeMounts:
            - { name: config, mountPath: /etc/hcloud-pools, readOnly: true }
            - { name: token, mountPath: /etc/hcloud-pools-token, readOnly: true }
            - { name: provider-expander, mountPath: /etc/hcloud-pools-expander }
      containers:
        - name: autoscaler
          image: "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.6"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 300Mi
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/cluster-autoscaler/cloud-config.yaml
            - --namespace=kube-system
            - --address=:8085
            - "--startup-taint=node.cilium.io/agent-not-ready"
            - "--startup-taint=cni.istio.io/not-ready"
            - "--startup-taint=s3.csi.aws.com/agent-not-ready"
            - "--enforce-node-group-min-size=true"
            - "--expander=grpc,least-waste"
            - "--frequent-loops-enabled=true"
            - "--grpc-expander-cert=/etc/hcloud-pools-expander/tls.crt"
            - "--grpc-expander-url=127.0.0.1:8087"
            - "--kube-client-burst=40"
            - "--kube-client-qps=20"
            - "--max-node-provision-time=25m"
            - "--node-info-cache-expire-time=1m"
            - "--scale-down-delay-type-local=true"
          ports:
            - { name: autoscaler, containerPort: 8085 }
          # A standby passes these too.
          readinessProbe:
            httpGet: { path: /health-check, port: autoscaler }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health-check, port: autoscaler }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: cloud-config, mountPath: /etc/cluster-autoscaler, readOnly: true }
            - { name: provider-expander, mountPath: /etc/hcloud-pools-expander, readOnly: true }
      volumes:
        # One volume, so that the config and its user-data are swapped together.
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: "hcloud-pools-user-data"
              - configMap:
                  name: "hcloud-pools"
                  items:
                    - { key: pools.yaml, path: pools.yaml }
        - name: token
          secret:
            secretName: "hcloud"
            defaultMode: 288
            items:
              - { key: "token", path: token }
        - name: cloud-config
          configMap:
            name: hcloud-pools-cloud-config
        # The provider writes its expander's certificate here before the autoscaler starts.
        - name: provider-expander
          emptyDir: { medium: Memory, sizeLimit: 1Mi }
---
# Source: hcloud-pools/templates/rbac-drain.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools.kube-system.patch-pods
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-hcloud-pools
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:hcloud-pools'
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
---
# Source: hcloud-pools/templates/rbac-drain.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools.kube-system.delete-nodes
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-hcloud-pools
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:hcloud-pools'
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: ['*']
        resources: [nodes]
        operations: [DELETE]
  validations:
    - message: hcloud-pools may delete only a Node that has the annotation hcloud-pools/drain
      expression: "'hcloud-pools/drain' in oldObject.metadata.?annotations.orValue({})"
---
# Source: hcloud-pools/templates/rbac-drain.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools.kube-system.patch-pods
spec:
  policyName: hcloud-pools.kube-system.patch-pods
  validationActions: [Deny]
---
# Source: hcloud-pools/templates/rbac-drain.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: hcloud-pools
    app.kubernetes.io/name: hcloud-pools
  name: hcloud-pools.kube-system.delete-nodes
spec:
  policyName: hcloud-pools.kube-system.delete-nodes
  validationActions: [Deny]
