{{- include "penstock.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "penstock.metadata" . | nindent 2 }}
data:
  {{- $files := dict "policy.yaml" (include "penstock.policy" .) }}
  {{- range $name, $text := .Values.teams }}
  {{- $_ := set $files (printf "teams.%s.yaml" $name) $text }}
  {{- end }}
  {{- toYaml $files | nindent 2 }}
