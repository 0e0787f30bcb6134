"""Sweeps over temperature and the other dials, and what they say about runs."""
