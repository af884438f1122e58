"""Workloads, and the contracts of whatever runs them."""
