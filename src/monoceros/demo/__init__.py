"""A narrated tour of the scheduler, on a local control plane or on the simulator."""
