"""Monoceros, a batch scheduler for Kubernetes. Its Python modules are not a public interface."""
