"""A virtual cluster around the real engine, its workload readers and reports."""
