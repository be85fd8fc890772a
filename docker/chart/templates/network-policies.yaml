{{- if eq .Values.mode "gateway" }}
{{- $gateway := .Values.gateway }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "penstock.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "penstock.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{protocol: TCP, port: {{ int $gateway.port }}}]
      from:
        {{- range $gateway.sandboxes }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .namespace }}}
          podSelector: {{ include "penstock.sandboxPods" . }}
        {{- end }}
    {{- with $gateway.metricsFrom }}
    - ports: [{protocol: TCP, port: 15090}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with $gateway.admin.from }}
    - ports: [{protocol: TCP, port: 9091}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- range $index, $pods := $gateway.sandboxes }}
---
# Not even the cluster's DNS is let through, since it would carry data out in names.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "penstock.name" $ }}-sandboxes-{{ $index }}
  namespace: {{ quote $pods.namespace }}
  labels: {{- include "penstock.labels" $ | nindent 4 }}
spec:
  podSelector: {{ include "penstock.sandboxPods" $pods }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{protocol: TCP, port: {{ int $gateway.port }}}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "penstock.selector" $ | nindent 14 }}
{{- end }}
{{- end }}
