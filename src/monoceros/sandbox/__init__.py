"""A real control plane on loopback, with stand-in kubelets."""
