{{- /* Helm renders in reverse order of names, so this comes before anything can fail obscurely. */}}
{{- if not (hasKey .Values "listenHost") }}
{{- fail "--reuse-values hides this chart's defaults. Use --reset-then-reuse-values, or -f with your values file." }}
{{- end }}
