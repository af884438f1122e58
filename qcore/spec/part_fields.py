"""Job fields that name a part: `name`, or `{name: ..., option: ...}`."""

from typing import Any

from pydantic import BeforeValidator, PlainSerializer

from qcore.errors import InputError
from qcore.parts import Part, problem
from qcore.registry import installed

AS_WRITTEN = PlainSerializer(lambda part: part.describe())


def named(contract: type[Part], default: str | None = None) -> BeforeValidator:
    """Look the part up among the installed plugins. From Python, an instance will also do."""

    def resolve(given: Any) -> Part:
        if isinstance(given, contract):
            return given
        options = dict(given) if isinstance(given, dict) else {"name": given}
        name = options.pop("name", None) or default
        if not isinstance(name, str):
            raise problem(f"write the {contract.kind} as `name` or `{{name: ..., option: ...}}`")
        try:
            part = installed().find(contract, name)
        except InputError as error:
            raise problem(str(error)) from None
        return part.model_validate(options)

    return BeforeValidator(resolve)
