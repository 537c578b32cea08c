"""What the commands that ask a running scheduler share: finding it, calling it, and printing."""
