# A Ray head and at least two workers, as a gang. Install KubeRay 1.2.2 or later with
# `--set batchScheduler.name=yunikorn`: it then writes the task groups from the requests below.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tuning
  labels:
    ray.io/gang-scheduling-enabled: "true"
    yunikorn.apache.org/app-id: tuning
    yunikorn.apache.org/queue: root.research
spec:
  rayVersion: "2.46.0"
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: rayproject/ray:2.46.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {cpu: "1", memory: 2Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      # The gang's minimum. Further workers are scheduled one by one.
      minReplicas: 2
      maxReplicas: 6
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: rayproject/ray:2.46.0
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {cpu: "1", memory: 1Gi}
