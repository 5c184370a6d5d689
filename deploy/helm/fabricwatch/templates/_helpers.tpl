{{- define "fabricwatch.name" -}}
{{- ternary .Release.Name (printf "%s-fabricwatch" .Release.Name) (contains "fabricwatch" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "fabricwatch.selector" -}}
app.kubernetes.io/name: fabricwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and further labels. */}}
{{- define "fabricwatch.labels" -}}
{{- $root := first . -}}
{{- $own := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- merge (include "fabricwatch.selector" $root | fromYaml) $own (last .) | toYaml -}}
{{- end }}

{{/* Takes the root context, a suffix for the name, and further labels. */}}
{{- define "fabricwatch.metadata" -}}
{{- $root := first . -}}
name: {{ include "fabricwatch.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "fabricwatch.labels" . | nindent 2 }}
{{- end }}

{{- define "fabricwatch.image" -}}
{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
