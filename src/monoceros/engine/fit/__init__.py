"""Which nodes can take a pod, and which is best."""
