{{- $parts := dict
      "yunikorn-scheduler" (dict "account" "yunikorn-admin" "service" "yunikorn-service" "port" 9080 "target" "http1" "listens" 9080)
      "yunikorn-admission-controller" (dict "account" "yunikorn-admission-controller" "service" "yunikorn-admission-controller-service" "port" 443 "target" "webhook-api" "listens" 9089 "host" true) }}
{{- range $name, $part := $parts }}
{{- $labels := dict "app" "yunikorn" "component" $name "release" $.Release.Name | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $part.account }}
  annotations: {helm.sh/hook: pre-install}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: 1
  {{- if $part.host }}
  strategy: {type: Recreate}
  {{- end }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: {{ $part.account }}
      hostNetwork: {{ $part.host | default false }}
      containers:
        - name: {{ $name }}
          image: stand-in
          ports: [{name: {{ $part.target }}, containerPort: {{ $part.listens }}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $part.service }}}
spec:
  selector: {{ $labels }}
  ports:
    - port: {{ $part.port }}
      targetPort: {{ $part.target }}
      {{- if not $part.host }}
      name: yunikorn-core
      {{- end }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yunikorn-scheduler
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
---
apiVersion: v1
kind: Secret
metadata: {name: admission-controller-secrets}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-defaults
  annotations: {helm.sh/resource-policy: keep}
data: {{ .Values.yunikornDefaults | default dict | toJson }}
