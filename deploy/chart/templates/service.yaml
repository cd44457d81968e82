{{- if eq .Values.mode "standalone" -}}
apiVersion: v1
kind: Service
{{ include "hcloud-pools.metadata" (list . (include "hcloud-pools.name" .)) }}
spec:
  selector:
    {{- include "hcloud-pools.selectorLabels" . | nindent 4 }}
  ports:
    - { name: grpc, port: 8086, targetPort: grpc }
    - { name: grpc-expander, port: 8087, targetPort: expander }
{{- end }}
