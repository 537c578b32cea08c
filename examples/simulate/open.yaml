# Three teams share the cluster, and none is promised anything.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: analytics
          - name: production
          - name: research
