{{- if and (eq .Values.mode "standalone") (not .Values.tls.existingSecret) -}}
{{- $name := include "hcloud-pools.name" . -}}
# A CA for this release alone: whoever holds a certificate from it can buy and delete servers.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "hcloud-pools.metadata" (list . (printf "%s-self-signed" $name)) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hcloud-pools.metadata" (list . (printf "%s-ca" $name)) }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  # A new key would invalidate the certificate that a running autoscaler holds.
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef:
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "hcloud-pools.metadata" (list . (printf "%s-ca" $name)) }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hcloud-pools.metadata" (list . (printf "%s-server" $name)) }}
spec:
  secretName: {{ include "hcloud-pools.serverTlsSecret" . }}
  dnsNames: [{{ include "hcloud-pools.serviceHost" . }}]
  usages: [digital signature, server auth]
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef:
    name: {{ $name }}-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hcloud-pools.metadata" (list . (printf "%s-client" $name)) }}
spec:
  secretName: {{ $name }}-client-tls
  commonName: cluster-autoscaler
  usages: [digital signature, client auth]
  # The autoscaler reads it once, at start, so whichever it read must have a year or more to run.
  duration: 26280h
  renewBefore: 8760h
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef:
    name: {{ $name }}-ca
{{- end }}
