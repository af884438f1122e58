"""Error mitigation."""
