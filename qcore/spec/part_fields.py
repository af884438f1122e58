"""Job fields that name a part: `name`, or `{name: ..., option: ...}`."""

from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, ValidationInfo
from pydantic_core import CoreSchema, core_schema

from qcore.errors import InputError
from qcore.parts import Part, problem
from qcore.registry import installed

PART, DEFAULT = "x-part", "x-default"
"""What stands for the field in a JSON Schema, until the installed parts are filled in."""


@dataclass(frozen=True)
class Named:
    """Looks the part up among the installed plugins. From Python, an instance will also do."""

    contract: type[Part]
    default: str | None = None

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        as_written = core_schema.plain_serializer_function_ser_schema(lambda part: part.describe())
        return core_schema.with_info_plain_validator_function(
            self._resolve, serialization=as_written
        )

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        return {PART: self.contract.kind, DEFAULT: self.default}

    def _resolve(self, given: Any, info: ValidationInfo) -> Part:
        if isinstance(given, self.contract):
            return given
        options = dict(given) if isinstance(given, dict) else {"name": given}
        name = options.pop("name", None) or self.default
        if not isinstance(name, str):
            kind = self.contract.kind
            raise problem(f"write the {kind} as `name` or `{{name: ..., option: ...}}`")
        try:
            part = installed().find(self.contract, name)
        except InputError as error:
            raise problem(str(error)) from None
        return part.model_validate(options, context=info.context)
