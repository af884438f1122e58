"""The hooks through which every part, built-in or not, is registered.

A plugin is a module named in the `qcore` entry-point group. Each hook returns part classes.
"""

from collections.abc import Callable, Sequence

import pluggy

from qcore.circuits.contracts import Ansatz, Encoder, Sharing
from qcore.data.contracts import DataFormat, Generator
from qcore.execution.contracts import Backend, Mitigation
from qcore.learning.contracts import Clusterer, Kernel
from qcore.parts import Part

PROJECT = "qcore"
HOOK_VERSION = 1
"""A plugin may state the version that it was written for, as `qcore_hook_version`."""
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def qcore_encoders() -> Sequence[type[Encoder]]:
    """Parts for `circuit.encoder`."""
    return ()


@_hookspec
def qcore_ansatzes() -> Sequence[type[Ansatz]]:
    """Parts for `circuit.ansatz`."""
    return ()


@_hookspec
def qcore_sharing_schemes() -> Sequence[type[Sharing]]:
    """Parts for `circuit.sharing`."""
    return ()


@_hookspec
def qcore_kernels() -> Sequence[type[Kernel]]:
    """Parts for `circuit.kernel`."""
    return ()


@_hookspec
def qcore_clusterers() -> Sequence[type[Clusterer]]:
    """Parts for `cluster.method`."""
    return ()


@_hookspec
def qcore_backends() -> Sequence[type[Backend]]:
    """Parts for `backend`."""
    return ()


@_hookspec
def qcore_mitigations() -> Sequence[type[Mitigation]]:
    """Parts for `mitigation`."""
    return ()


@_hookspec
def qcore_formats() -> Sequence[type[DataFormat]]:
    """Parts for `data.format`."""
    return ()


@_hookspec
def qcore_generators() -> Sequence[type[Generator]]:
    """Parts for `data.generator`."""
    return ()


HOOKS: dict[type[Part], Callable[[], Sequence[type[Part]]]] = {
    Encoder: qcore_encoders,
    Ansatz: qcore_ansatzes,
    Sharing: qcore_sharing_schemes,
    Kernel: qcore_kernels,
    Clusterer: qcore_clusterers,
    Backend: qcore_backends,
    Mitigation: qcore_mitigations,
    DataFormat: qcore_formats,
    Generator: qcore_generators,
}
