# Two teams share a cluster of about 32 cores. Each may borrow what the other leaves idle, and gets
# its guarantee back by preemption. Gangs need first-in, first-out leaves, which is the default.
partitions:
  - name: default
    placementrules:
      - name: provided
      - name: fixed
        value: root.default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: analytics
            resources:
              guaranteed: {vcore: 12, memory: 48Gi}
              max: {vcore: 28, memory: 112Gi}
            limits:
              - limit: no user takes the whole queue
                users: ["*"]
                maxresources: {vcore: 16, memory: 64Gi}
          - name: research
            resources:
              guaranteed: {vcore: 16, memory: 64Gi}
          - name: default
            resources:
              max: {vcore: 8, memory: 32Gi}
