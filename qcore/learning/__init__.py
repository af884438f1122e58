"""Kernels, clustering and optimisers. Nothing here fits on a private record."""
