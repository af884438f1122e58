"""Privacy-preserving quantum machine learning jobs."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that the command starts without Qiskit or scikit-learn.
_EXPORTS = {
    "BudgetError": "qcore.errors",
    "InputError": "qcore.errors",
    "PrivateQuantumClustering": "qcore.estimators",
    "QcoreError": "qcore.errors",
    "QuantumKernel": "qcore.quantum_kernel",
    "hookimpl": "qcore.hookspecs",
    "load_model": "qcore.runs.saved_model",
    "plan": "qcore.runs.planning",
    "run": "qcore.runs.runner",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'qcore' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
