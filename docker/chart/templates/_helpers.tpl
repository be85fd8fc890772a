{{/* At most 52 characters, to leave room for a suffix. */}}
{{- define "penstock.name" -}}
{{- $name := contains "penstock" .Release.Name | ternary .Release.Name (print .Release.Name "-penstock") -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "penstock.selector" -}}
app.kubernetes.io/name: penstock
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "penstock.labels" -}}
{{ include "penstock.selector" . }}
app.kubernetes.io/component: {{ .Values.mode }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "penstock.metadata" -}}
name: {{ include "penstock.name" . }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "penstock.labels" . | nindent 2 }}
{{- end }}

{{- define "penstock.server" -}}
{{- $server := deepCopy .Values.server -}}
{{- $bind := .Values.bindAddress -}}
{{- $_ := set $server "metrics" (print $bind ":15090") -}}
{{- $_ = set $server "admin" (dict "socket" "/state/admin.sock") -}}
{{- if eq .Values.mode "gateway" -}}
  {{- $address := printf "%s:%d" $bind (int .Values.gateway.port) -}}
  {{- $_ = set $server "listen" (list (dict "address" $address "from" .Values.gateway.from)) -}}
  {{- with .Values.gateway.admin.tokenKey -}}
    {{- $token := dict "file" (print "/run/secrets/" .) -}}
    {{- $_ = set $server "admin" (dict "address" (print $bind ":9091") "token" $token) -}}
  {{- end -}}
{{- else -}}
  {{- $transparent := dict "address" "127.0.0.1:15001" "mode" "transparent" -}}
  {{- $_ = set $server "listen" (list $transparent (dict "address" "127.0.0.1:15053" "mode" "dns")) -}}
{{- end -}}
{{- if .Values.caSecretName -}}
  {{- $_ = set $server "ca" (dict "cert" "/run/penstock-ca/tls.crt" "key" "/run/penstock-ca/tls.key") -}}
{{- end -}}
{{- with .Values.drainTimeoutSeconds -}}
  {{- $_ = set $server "drain_timeout" (printf "%ds" (int .)) -}}
{{- end -}}
{{- toYaml $server -}}
{{- end }}

{{/* The text is kept as it is: Helm would sort the tools, and penstock's errors would name the wrong lines. */}}
{{- define "penstock.policy" -}}
{{ .Values.policy | trimSuffix "\n" }}
server: {{- include "penstock.server" . | nindent 2 }}
{{ end }}

{{/* A digest of what a reload refuses to change, so that such a change replaces the pods. */}}
{{- define "penstock.fixedSettings" -}}
{{- $policy := include "penstock.policy" . | fromYaml -}}
{{- $server := pick ($policy.server | default dict) "workers" "dns_range" "admin" "metrics" "store" -}}
{{- $audit := pick ($policy.audit | default dict) "path" "sync" "key" "max_size" "keep" -}}
{{- $upstream := pick ($policy.upstream | default dict) "resolvers" "proxy" -}}
{{- list $server $audit $upstream | toJson | sha256sum -}}
{{- end }}

{{- define "penstock.image" -}}
image: {{ quote .Values.image }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/* What the containers that run as the proxy's user share. Their volumeMounts come last, and may be added to. */}}
{{- define "penstock.container" -}}
{{ include "penstock.image" . }}
securityContext:
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - {name: XDG_STATE_HOME, value: /state}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
volumeMounts:
  - {name: policy, mountPath: /etc/penstock, readOnly: true}
  - {name: state, mountPath: /state}
  {{- if .Values.secretName }}
  - {name: secrets, mountPath: /run/secrets, readOnly: true}
  {{- end }}
  {{- if .Values.caSecretName }}
  - {name: ca, mountPath: /run/penstock-ca, readOnly: true}
  {{- end }}
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "penstock.probes" -}}
startupProbe:
  httpGet: {path: /readyz, port: 15090}
  periodSeconds: 1
  failureThreshold: 60
readinessProbe:
  httpGet: {path: /readyz, port: 15090}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}

{{- define "penstock.podMetadata" -}}
labels: {{- include "penstock.labels" . | nindent 2 }}
annotations:
  checksum/fixed-settings: {{ include "penstock.fixedSettings" . | quote }}
  {{- with .Values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What the pods of both modes share. Their volumes come last, and may be added to. */}}
{{- define "penstock.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: {{ .Values.drainTimeoutSeconds | default 25 | add 10 }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $key }}: {{- toYaml $value | nindent 2 }}
{{- end }}
{{- end }}
volumes:
  - name: policy
    configMap:
      name: {{ include "penstock.name" . }}
      items:
        - {key: policy.yaml, path: policy.yaml}
        {{- range $name, $_ := .Values.teams }}
        - {key: teams.{{ $name }}.yaml, path: teams/{{ $name }}.yaml}
        {{- end }}
  - {name: state, emptyDir: {medium: Memory}}
  {{- with .Values.secretName }}
  - {name: secrets, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- with .Values.caSecretName }}
  - {name: ca, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- range .Values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The NetworkPolicy selector for one of gateway.sandboxes. */}}
{{- define "penstock.sandboxPods" -}}
{{- empty .labels | ternary dict (dict "matchLabels" .labels) | toJson -}}
{{- end }}
