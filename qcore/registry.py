"""Finding the installed parts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar, cast

import pluggy

from qcore import hookspecs
from qcore.errors import InputError, suggest
from qcore.parts import Part

AnyPart = TypeVar("AnyPart", bound=Part)


@dataclass(frozen=True)
class Registered:
    part: type[Part]
    package: str
    version: str


class Registry:
    """The parts of some plugins. A broken plugin is noted, and the rest still work."""

    def __init__(self, plugins: Iterable[EntryPoint]) -> None:
        self.parts: list[Registered] = []
        self.failures: list[str] = []
        for plugin in plugins:
            package, version = (plugin.dist.name, plugin.dist.version) if plugin.dist else ("", "")
            try:
                self.parts += [Registered(part, package, version) for part in _parts_of(plugin)]
            except Exception as error:
                self.failures.append(f"Plugin {plugin.name} of {package} did not load: {error}")

    def of_kind(self, contract: type[AnyPart]) -> list[type[AnyPart]]:
        return [entry.part for entry in self.parts if issubclass(entry.part, contract)]

    def find(self, contract: type[AnyPart], name: str) -> type[AnyPart]:
        found = [e for e in self.parts if issubclass(e.part, contract) and e.part.name == name]
        if not found:
            advice = suggest(name, (part.name for part in self.of_kind(contract)))
            raise InputError(
                " ".join([f"unknown {contract.kind} {name!r}.", advice, *self.failures])
            )
        if len(found) > 1:
            packages = " and ".join(entry.package for entry in found)
            raise InputError(f"{packages} each supply the {contract.kind} {name!r}. Remove one.")
        return cast(type[AnyPart], found[0].part)


def _parts_of(plugin: EntryPoint) -> list[type[Part]]:
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(plugin.load())
    manager.check_pending()
    parts: list[type[Part]] = []
    for contract, hook in hookspecs.HOOKS.items():
        for supplied in getattr(manager.hook, hook.__name__)():
            for part in supplied:
                if not (issubclass(part, contract) and hasattr(part, "name")):
                    raise TypeError(f"{part} is not a {contract.__name__} with a name")
                parts.append(part)
    return parts


@cache
def installed() -> Registry:
    return Registry(entry_points(group=hookspecs.PROJECT))
