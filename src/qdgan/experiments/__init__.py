"""Grids of systems and seeds: train each once, measure it, and report means over the seeds."""
