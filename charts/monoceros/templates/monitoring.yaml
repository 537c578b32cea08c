{{- $labels := include "monoceros.labels" . | fromYaml }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $endpoint := dict "port" "yunikorn-core" "path" "/metrics" "interval" .interval "scheme" (include "monoceros.scheme" $) }}
{{- with $.Values.tls.secretName }}
  {{- $host := printf "%s.%s.svc" (include "monoceros.service" $) $.Release.Namespace }}
  {{- $_ := set $endpoint "tlsConfig" (dict "serverName" $host "ca" (dict "secret" (dict "name" . "key" "ca.crt"))) }}
{{- end }}
{{- if and $.Values.auth.enabled (not (get (.endpoint | default dict) "authorization")) }}
  {{- $_ := set $endpoint "bearerTokenFile" "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- end }}
{{- range $field, $value := .endpoint }}
  {{- $_ := set $endpoint $field $value }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "monoceros.name" $ }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge dict (.labels | default dict) $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: monoceros
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
      app.kubernetes.io/component: scheduler
  endpoints:
    {{- list $endpoint | toYaml | nindent 4 }}
{{- end }}
{{- end }}

{{- if and .Values.prometheusRule.enabled (not .Values.shadow) }}
{{- $rules := list }}
{{- range (first (.Files.Get "files/alerts.yaml" | fromYaml).groups).rules }}
  {{- if or (ne .alert "MonocerosNoStandby") (gt (int $.Values.replicaCount) 1) }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: monoceros
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge dict (.Values.prometheusRule.labels | default dict) $labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: monoceros
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "monoceros.name" . }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge dict (.Values.grafanaDashboard.labels | default dict) $labels | toYaml | nindent 4 }}
data:
  monoceros.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
