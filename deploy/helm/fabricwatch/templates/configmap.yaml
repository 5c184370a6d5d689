apiVersion: v1
kind: ConfigMap
metadata: {{- include "fabricwatch.metadata" (list . "" dict) | nindent 2 }}
data:
  config.toml: {{ .Values.config | toJson }}
