"""Evicting pods, only where that lets a more deserving one run."""
