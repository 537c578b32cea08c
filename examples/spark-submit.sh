#!/bin/sh
# Submits Spark's pi example as a gang of one driver and two executors. Placeholders hold the
# executors' room until the driver asks for them. The webhook sets the scheduler's name.
set -eu

if [ $# -eq 0 ]; then
  echo "Usage: $0 https://API-SERVER:PORT [more options for spark-submit]" >&2
  exit 2
fi
server=$1
shift

# A pod asks for Spark's memory plus an overhead. Stating the overhead makes the sum plain.
size='{"cpu": "1", "memory": "1536Mi"}'
groups="[{\"name\": \"driver\", \"minMember\": 1, \"minResource\": $size},
         {\"name\": \"executors\", \"minMember\": 2, \"minResource\": $size}]"
driver=spark.kubernetes.driver
executor=spark.kubernetes.executor

exec spark-submit \
  --master "k8s://$server" \
  --deploy-mode cluster \
  --name pi \
  --conf spark.kubernetes.container.image=apache/spark:4.0.1 \
  --conf spark.kubernetes.authenticate.driver.serviceAccountName=spark \
  --conf spark.executor.instances=2 \
  --conf spark.driver.memory=1g \
  --conf spark.driver.memoryOverhead=512m \
  --conf spark.executor.memory=1g \
  --conf spark.executor.memoryOverhead=512m \
  --conf $driver.label.yunikorn.apache.org/queue=root.analytics \
  --conf "$driver.annotation.yunikorn.apache.org/task-groups=$groups" \
  --conf $driver.annotation.yunikorn.apache.org/task-group-name=driver \
  --conf $executor.annotation.yunikorn.apache.org/task-group-name=executors \
  "$@" \
  local:///opt/spark/examples/src/main/python/pi.py
