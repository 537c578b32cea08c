"""Whole simulated clusters under seeded faults. Run it with `python -m monoceros.sim.soak`."""
