{{/* Fails, with every fault at once, on values that would give a proxy that cannot start or confines nothing. */}}
{{- define "penstock.check" -}}
{{- $faults := include "penstock.commonFaults" . -}}
{{- if .Values.mode }}{{ $faults = print $faults (include (printf "penstock.%sFaults" .Values.mode) .) }}{{ end -}}
{{- if trim $faults }}{{ fail (regexReplaceAll "\\s*\n\\s*" (print "\n" (trim $faults)) "\n- ") }}{{ end -}}
{{- end }}

{{- define "penstock.commonFaults" }}
{{ if not .Values.mode }}
  set mode to gateway or sidecar
{{ end }}
{{ if not .Values.image }}
  set image to your build of docker/Dockerfile, such as registry.example/penstock:1
{{ end }}
{{ $policy := fromYaml .Values.policy }}
{{ $whole := include "penstock.policy" . | fromYaml }}
{{ if not .Values.policy }}
  give the policy with --set-file policy=FILE
{{ else if $policy.Error }}
  policy is not a YAML mapping; give it with --set-file policy=FILE, and see what `penstock check` says of it
{{ else if hasKey $policy "server" }}
  take `server` out of the policy: the chart writes it, and takes keys such as `store` from the value `server`
{{ else if not $whole.server }}
  write the policy with each top-level key at the start of a line, so that the chart can add `server`
{{ end }}
{{ $owners := dict "listen" "mode" "metrics" "bindAddress" "admin" "gateway.admin" "ca" "caSecretName" }}
{{ range $key, $value := set $owners "drain_timeout" "drainTimeoutSeconds" }}
  {{ if hasKey $.Values.server $key }}
    remove server.{{ $key }}: the chart sets it from {{ $value }}
  {{ end }}
{{ end }}
{{ $mounts := toJson .Values.volumeMounts }}
{{ if and (contains "\"/run/secrets/" (toJson $whole)) (not .Values.secretName) (not (contains "/run/secrets" $mounts)) }}
  set secretName to the Secret that holds the policy's files in /run/secrets
{{ end }}
{{ if and (kindIs "map" $policy.audit) (not .Values.volumeMounts) }}
  {{ if $policy.audit.path }}
    audit.path needs volumes and volumeMounts; without a path, records go to the container's log
  {{ end }}
{{ end }}
{{ end }}

{{- define "penstock.gatewayFaults" }}
{{ $gateway := .Values.gateway }}
{{ if not .Values.caSecretName }}
  set caSecretName to a TLS Secret that holds the CA, which the replicas must share
{{ end }}
{{ if not $gateway.from }}
  set gateway.from to the CIDRs of the sandbox pods, such as {10.244.0.0/16}
{{ end }}
{{ if not $gateway.sandboxes }}
  set gateway.sandboxes to the pods to confine, such as gateway.sandboxes[0].namespace=sandboxes
{{ end }}
{{ $own := include "penstock.labels" . | fromYaml }}
{{ range $index, $pods := $gateway.sandboxes }}
  {{ $hasAll := eq (toJson $own) (toJson (mergeOverwrite (deepCopy $own) ($pods.labels | default dict))) }}
  {{ if and (eq $pods.namespace $.Release.Namespace) $hasAll }}
    gateway.sandboxes[{{ $index }}] would confine the gateway itself; give it labels, or another namespace
  {{ end }}
{{ end }}
{{ if ne (empty $gateway.admin.tokenKey) (empty $gateway.admin.from) }}
  set both gateway.admin.tokenKey and gateway.admin.from, or neither
{{ end }}
{{ if and $gateway.admin.tokenKey (gt (int $gateway.replicas) 1) (not .Values.server.store) }}
  set server.store, or a grant made through the Service would work on one replica only
{{ end }}
{{ end }}

{{- define "penstock.sidecarFaults" }}
{{ $sandbox := .Values.sidecar.sandbox }}
{{ if not $sandbox.image }}
  set sidecar.sandbox.image to the sandbox's image
{{ end }}
{{ if has (int $sandbox.user) (list 0 65532) }}
  sidecar.sandbox.user must not be root, or 65532, which the firewall lets out
{{ end }}
{{ range $sandbox.volumeMounts }}
  {{ if has .name (list "policy" "state" "secrets" "ca") }}
    sidecar.sandbox.volumeMounts must not name {{ .name }}, which is the proxy's
  {{ end }}
{{ end }}
{{ end }}
