{{- if eq .Values.mode "sidecar" }}
{{- $sandbox := .Values.sidecar.sandbox }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "penstock.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.sidecar.replicas }}
  selector:
    matchLabels: {{- include "penstock.selector" . | nindent 6 }}
  template:
    metadata: {{- include "penstock.podMetadata" . | nindent 6 }}
    spec:
      {{- include "penstock.pod" . | nindent 6 }}
        - {name: trust, emptyDir: {}}
      # With the default, a search domain is tried first, and the DNS listener answers for every name.
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      initContainers:
        - name: firewall
          args: [firewall, apply, --uid, "65532"]
          {{- include "penstock.image" . | nindent 10 }}
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
          volumeMounts:
            - {name: policy, mountPath: /etc/penstock, readOnly: true}
        - name: ca
          args: [ca, --bundle, /var/lib/penstock-trust/bundle.pem]
          {{- include "penstock.container" . | nindent 10 }}
            - {name: trust, mountPath: /var/lib/penstock-trust}
        - name: proxy
          restartPolicy: Always  # A native sidecar: it starts before the sandbox and stops after it.
          {{- include "penstock.container" . | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 15090}
          # No liveness probe: a sandbox that kept this port busy would restart the proxy, and so reset its limits.
          {{- include "penstock.probes" . | nindent 10 }}
      containers:
        - name: sandbox
          image: {{ quote $sandbox.image }}
          {{- with $sandbox.command }}
          command: {{ toJson . }}
          {{- end }}
          resources: {{- toYaml $sandbox.resources | nindent 12 }}
          # No way to become the proxy's user or to change the rules.
          securityContext:
            runAsUser: {{ int $sandbox.user }}
            runAsGroup: {{ int $sandbox.user }}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          env:
            {{- $names := list "SSL_CERT_FILE" "CURL_CA_BUNDLE" "GIT_SSL_CAINFO" "REQUESTS_CA_BUNDLE" "PIP_CERT" }}
            {{- range concat $names (list "NODE_EXTRA_CA_CERTS" "AWS_CA_BUNDLE" "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") }}
            - {name: {{ . }}, value: /etc/penstock-trust/bundle.pem}
            {{- end }}
            {{- range $sandbox.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: trust, mountPath: /etc/penstock-trust, readOnly: true}
            {{- range $sandbox.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
{{- end }}
