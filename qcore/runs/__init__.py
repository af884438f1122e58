"""Tasks, the run folder and dispatch."""
