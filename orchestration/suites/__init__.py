"""Suites: many runs, declared in one file and packed onto a machine or a cluster."""
