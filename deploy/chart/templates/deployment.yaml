{{- if eq (toString .Values.enabled) "false" -}}
  {{- fail (printf "enabled is false, but Helm is installing this chart. Give the dependency \"condition: %s.enabled\" in the umbrella's Chart.yaml." .Chart.Name) -}}
{{- end -}}
{{- $name := include "hcloud-pools.name" . -}}
{{- $standalone := eq .Values.mode "standalone" -}}
apiVersion: apps/v1
kind: Deployment
{{ include "hcloud-pools.metadata" (list . $name) }}
spec:
  {{- if $standalone }}
  # Launches on their way are known to one process, so two must never share the Service.
  replicas: 1
  strategy:
    type: Recreate
  {{- else }}
  replicas: {{ .Values.autoscaler.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  {{- end }}
  selector:
    matchLabels:
      {{- include "hcloud-pools.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hcloud-pools.labels" (list . .Values.podLabels (dict "hcloud-pools/provider" "true")) | nindent 8 }}
      annotations:
        {{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" "kubectl.kubernetes.io/default-container" "provider" }}
        {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "hcloud-pools.podSettings" . | nindent 6 }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        {{- include "hcloud-pools.defaultAffinity" . | nindent 8 }}
        {{- end }}
      {{- if $standalone }}
      containers:
        {{- include "hcloud-pools.provider" . | nindent 8 }}
      {{- else }}
      initContainers:
        {{- include "hcloud-pools.provider" . | nindent 8 }}
      containers:
        {{- include "hcloud-pools.autoscaler" . | nindent 8 }}
      {{- end }}
      volumes:
        # One volume, so that the config and its user-data are swapped together.
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- with .Values.userDataSecret }}
              - secret:
                  name: {{ quote . }}
              {{- end }}
              {{- if not .Values.existingConfigMap }}
              - secret:
                  name: {{ $name }}-inline-user-data
              {{- end }}
              - configMap:
                  name: {{ .Values.existingConfigMap | default $name | quote }}
                  items:
                    - { key: pools.yaml, path: pools.yaml }
        - name: token
          secret:
            secretName: {{ quote .Values.token.secret }}
            defaultMode: 288
            items:
              - { key: {{ quote .Values.token.key }}, path: token }
        {{- if $standalone }}
        - name: tls
          secret:
            secretName: {{ include "hcloud-pools.serverTlsSecret" . | quote }}
            defaultMode: 288
        {{- else }}
        - name: cloud-config
          configMap:
            name: {{ $name }}-cloud-config
        # The provider writes its expander's certificate here before the autoscaler starts.
        - name: provider-expander
          emptyDir: { medium: Memory, sizeLimit: 1Mi }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
