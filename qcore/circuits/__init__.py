"""Templates: an encoder, an ansatz and a way of sharing weights."""
