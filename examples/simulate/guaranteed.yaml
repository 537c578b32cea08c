# Production and research get guarantees, which preemption enforces, and analytics a maximum.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: analytics
            resources:
              max: {vcore: 120}
          - name: production
            resources:
              guaranteed: {vcore: 40}
          - name: research
            resources:
              guaranteed: {vcore: 48}
