"""The encoder and the backend of the plugin tutorial."""
