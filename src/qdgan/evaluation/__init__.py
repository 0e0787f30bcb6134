"""Sweeps over temperature, and what they say about runs."""
