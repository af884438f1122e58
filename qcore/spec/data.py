"""The `data` block of a job."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from unicodedata import normalize

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from qcore.data.columns import Column, name_key
from qcore.data.contracts import DataFormat, Generator, Source, Table
from qcore.errors import InputError
from qcore.parts import JobPath, Settings, problem
from qcore.registry import installed
from qcore.spec.part_fields import Named

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda name: normalize("NFC", name)),
]
_LABELLED_HOLDOUT = 0.2


class DataSpec(Settings):
    path: JobPath | None = None
    format: Annotated[DataFormat, Named(DataFormat)] | None = None
    generator: Annotated[Generator, Named(Generator)] | None = None
    name: Name | None = None
    version: Name | None = None
    public: bool = False
    label: Name | None = None
    unit: Name | None = None
    columns: dict[str, Column] = Field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    features: PositiveInt | None = None
    holdout: float | None = Field(default=None, ge=0, le=0.9)

    @model_validator(mode="before")
    @classmethod
    def _name_format_by_extension(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("path"), str | Path):
            return given
        options = given.get("format") or {}
        if not isinstance(options, dict) or "name" in options:
            return given
        extension = Path(str(given["path"]).lower().removesuffix(".gz")).suffix
        formats = installed().of_kind(DataFormat)
        for candidate in formats:
            if extension in candidate.extensions:
                return {**given, "format": {"name": candidate.name, **options}}
        names = ", ".join(candidate.name for candidate in formats)
        raise problem(
            f"no format goes by {extension!r}. Set `format` to one of: {names}", key="path"
        )

    @field_validator("ignore", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.path is None) == (self.generator is None):
            raise problem("give either `path` or `generator`")
        if len({name_key(name) for name in self.columns}) < len(self.columns):
            raise problem("two columns differ only in case or spacing", key="columns")
        label = self.label_column
        if label and label in (name_key(self.unit or ""), *self.ignored):
            raise problem("the label cannot also be the unit or be ignored", key="label")
        if label and not self.public and not self.declared.get(label, Column()).categories:
            raise problem(
                f"classes are never read from private data. Declare them: "
                f"`columns: {{{self.label}: [first, second]}}`",
                key="label",
            )
        return self

    @property
    def source(self) -> Source:
        source = self.generator or self.format
        if source is None:
            raise problem("give `format` with `path`")
        return source

    def open(self, features: list[str] | None = None) -> Table:
        """With `features`, as new records for a model that needs only those columns."""
        if self.generator:
            return self.generator.table()
        if not (self.path and self.format and self.path.exists()):
            raise InputError(
                f"{self.path} does not exist. A job's paths start from its own folder."
            )
        if features:
            return self.format.open_unlabelled(self.path, features)
        return self.format.open(self.path)

    @property
    def label_column(self) -> str | None:
        label = self.label or self.source.label()
        return label and name_key(label)

    @property
    def ignored(self) -> list[str]:
        """Where the job picks another label, the source's own does not become a feature."""
        replaced = {name_key(self.source.label() or "")} - {"", self.label_column}
        return sorted({*map(name_key, (*self.ignore, *self.source.ignored())), *replaced})

    @cached_property
    def declared(self) -> dict[str, Column]:
        """The source's columns and the job's. A label's `[0, 1]` is two classes, not a range."""
        pairs = (*self.source.columns().items(), *self.columns.items())
        declared = {name_key(name): column for name, column in pairs}
        label = self.label_column
        if label in declared and (ends := declared[label].bounds):
            declared[label] = Column(categories=tuple(f"{end:g}" for end in ends))
        return declared

    @property
    def holdout_share(self) -> float:
        if self.holdout is not None:
            return self.holdout
        return _LABELLED_HOLDOUT if self.label_column else 0.0
