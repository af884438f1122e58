"""Running on a paid queue, so that no job is lost, sent twice or larger than was agreed."""
