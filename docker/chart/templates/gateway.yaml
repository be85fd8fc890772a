{{- if eq .Values.mode "gateway" }}
{{- $gateway := .Values.gateway }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "penstock.metadata" . | nindent 2 }}
spec:
  replicas: {{ int $gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "penstock.selector" . | nindent 6 }}
  template:
    metadata: {{- include "penstock.podMetadata" . | nindent 6 }}
    spec:
      {{- include "penstock.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "penstock.selector" . | nindent 14 }}
      containers:
        - name: proxy
          {{- include "penstock.container" . | nindent 10 }}
          ports:
            - {name: proxy, containerPort: {{ int $gateway.port }}}
            - {name: metrics, containerPort: 15090}
            {{- if $gateway.admin.tokenKey }}
            - {name: admin, containerPort: 9091}
            {{- end }}
          {{- include "penstock.probes" . | nindent 10 }}
          livenessProbe:
            httpGet: {path: /healthz, port: 15090}
            timeoutSeconds: 5
          # A drain refuses new connections at once, so the Service must stop sending them first.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata: {{- include "penstock.metadata" . | nindent 2 }}
spec:
  {{- with $gateway.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- include "penstock.selector" . | nindent 4 }}
  ports:
    - {name: proxy, port: {{ int $gateway.port }}, targetPort: proxy}
    - {name: metrics, port: 15090, targetPort: metrics}
    {{- if $gateway.admin.tokenKey }}
    - {name: admin, port: 9091, targetPort: admin}
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "penstock.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "penstock.selector" . | nindent 6 }}
{{- end }}
