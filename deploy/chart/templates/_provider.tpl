{{- define "hcloud-pools.provider" -}}
{{- $standalone := eq .Values.mode "standalone" -}}
- name: provider
  {{- include "hcloud-pools.container" . | nindent 2 }}
  {{- if not $standalone }}
  # A native sidecar: ready before the autoscaler starts, and stopped after it.
  restartPolicy: Always
  {{- end }}
  args:
    - serve
    - --config=/etc/hcloud-pools/pools.yaml
    - --log-level={{ .Values.provider.logLevel }}
    - --metrics-listen=:9090
    - --node-sync=on
    {{- if $standalone }}
    - --listen=:8086
    - --expander-listen=:8087
    - --tls-cert=/etc/hcloud-pools-tls/tls.crt
    - --tls-key=/etc/hcloud-pools-tls/tls.key
    - --tls-client-ca=/etc/hcloud-pools-tls/ca.crt
    {{- else }}
    - --listen=127.0.0.1:8086
    - --expander-listen=127.0.0.1:8087
    - --expander-cert=/etc/hcloud-pools-expander/tls.crt
    {{- end }}
  env:
    - { name: HCLOUD_POOLS_CONFIG, value: /etc/hcloud-pools/pools.yaml }
    - { name: HCLOUD_TOKEN_FILE, value: /etc/hcloud-pools-token/token }
    - { name: HCLOUD_POOLS_STATUS, value: {{ printf "%s/%s-status" .Release.Namespace (include "hcloud-pools.name" .) | quote }} }
    - { name: HCLOUD_POOLS_POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
    {{- with .Values.provider.extraEnv }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  ports:
    - { name: metrics, containerPort: 9090 }
    {{- if $standalone }}
    - { name: grpc, containerPort: 8086 }
    - { name: expander, containerPort: 8087 }
    {{- end }}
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
    {{- if $standalone }}
    - { name: tls, mountPath: /etc/hcloud-pools-tls, readOnly: true }
    {{- else }}
    - { name: provider-expander, mountPath: /etc/hcloud-pools-expander }
    {{- end }}
    {{- with .Values.provider.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
