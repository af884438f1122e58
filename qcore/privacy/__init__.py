"""Accounting, noise, the ledger and the release mechanisms."""
