# An indexed Job whose four pods start together or not at all. They all exist at once, so no
# placeholder is needed.
apiVersion: batch/v1
kind: Job
metadata:
  name: training
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A preempted pod is made again, and does not count as a failure.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    metadata:
      labels:
        yunikorn.apache.org/app-id: training
        yunikorn.apache.org/queue: root.research
      annotations:
        yunikorn.apache.org/task-group-name: workers
        yunikorn.apache.org/task-groups: |
          [{"name": "workers", "minMember": 4, "minResource": {"cpu": "500m", "memory": "256Mi"}}]
        yunikorn.apache.org/schedulingPolicyParameters: >-
          placeholderTimeoutInSeconds=300 gangSchedulingStyle=Hard
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: worker
          image: busybox:1.37
          command: [sh, -c, "echo worker $JOB_COMPLETION_INDEX of 4; sleep 30"]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
