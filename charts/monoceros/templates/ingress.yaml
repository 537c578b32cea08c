{{- if and .Values.ingress.enabled .Values.enableWebService (not .Values.shadow) }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: yunikorn-ingress
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "monoceros.labels" . | nindent 4 }}
  annotations:
    {{- .Values.ingress.annotations | default dict | toYaml | nindent 4 }}
spec:
  {{- range $field := list "ingressClassName" "tls" }}
  {{- with get $.Values.ingress $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  rules:
    {{- range .Values.ingress.hosts }}
    - host: {{ quote .host }}
      http:
        paths:
          {{- range .paths | default (list "/") }}
          - path: {{ quote . }}
            pathType: {{ $.Values.ingress.pathType }}
            backend:
              service:
                name: yunikorn-service
                port: {number: {{ $.Values.service.portWeb }}}
          {{- end }}
    {{- end }}
{{- end }}
