"""Job models, YAML loading and sweeps."""
