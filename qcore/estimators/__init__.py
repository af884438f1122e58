"""scikit-learn estimators over the same code, and the same ledger, as job files."""
