{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" | trimPrefix "fabricwatch-" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "fabricwatch.metadata" (list $ (printf "-dashboard-%s" $name) $.Values.dashboards.labels) | nindent 2 }}
  annotations: {{- toYaml $.Values.dashboards.annotations | nindent 4 }}
data:
  # The sidecar puts every dashboard of the cluster into one folder.
  fabricwatch-{{ $name }}.json: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
