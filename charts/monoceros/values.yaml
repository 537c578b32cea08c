# A values file written for YuniKorn's chart can be used as it is. What concerns only Go or its
# separate web server (goGC, goMemoryLimitPercentage, web, webSecurityContext) is ignored.

# No image is published: build the Dockerfile and name the result here. A repository named
# "yunikorn" and a tag that starts with "scheduler-" or "admission-" are YuniKorn's, and are ignored.
image:
  repository: monoceros
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []  # Names.

# Settings and queues.yaml, for the ConfigMap yunikorn-defaults. yunikorn-configs overrides them.
yunikornDefaults: {}

# One replica leads; the others keep warm caches and take over.
replicaCount: 2
# Made unless it exists already.
serviceAccount: yunikorn-admin
hostNetwork: false
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 2Gi
podSecurityContext: &podSecurityContext
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
schedulerSecurityContext: &containerSecurityContext
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# The address on which the pods listen. Use "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0
service:
  type: ClusterIP
  port: 9080
  portWeb: 9889
# Whether to open portWeb. The dashboard is on both ports.
enableWebService: true
ingress:
  enabled: false
  ingressClassName: ""
  annotations: {}
  hosts:
    - host: chart-example.local
      paths: []
  pathType: Prefix
  tls: []

embedAdmissionController: true
admissionController:
  image: {}  # What is left out is the scheduler's.
  replicaCount: 1
  serviceAccount: yunikorn-admission-controller
  # Needed where the API server cannot reach the pod network.
  hostNetwork: true
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  resources:
    requests:
      cpu: 100m
      memory: 200Mi
    limits:
      memory: 500Mi
  service:
    type: ClusterIP
admissionPodSecurityContext: *podSecurityContext
admissionContainerSecurityContext: *containerSecurityContext

# Follow a running YuniKorn with read-only rights, and write nothing. Install it as a release of
# its own in YuniKorn's namespace; it makes no webhook and no ConfigMap.
shadow: false

tls:
  # A kubernetes.io/tls Secret. With one, both ports speak HTTPS.
  secretName: ""
auth:
  # Require a bearer token whose owner is bound to the ClusterRole monoceros-reader.
  enabled: false
ldap:
  # A Secret with the keys Host, Port, BaseDN and so on, for the ldap group resolver.
  secretName: ""

# Keep inputs and decisions for `monoceros replay` and `monoceros simulate`.
recording:
  enabled: false
  maxSize: 1Gi  # For each pod.
  # A PersistentVolumeClaim that every replica can mount. Without one, a recording ends with its pod.
  existingClaim: ""

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Fields of the endpoint, such as tlsConfig and authorization, in place of the chart's.
  endpoint: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
