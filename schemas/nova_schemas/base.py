"""What the models of Nova's kinds have in common."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from nova_schemas.objects import Obj
from nova_schemas.times import DURATION_PATTERN, parse_duration


class Model(BaseModel):
    # Building validators on first use keeps `novactl` quick to start.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        strict=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    def dump(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def rules(*pairs: tuple[str, str]) -> ConfigDict:
    """Model settings that make the hub check CEL rules, each with its message."""
    return ConfigDict(
        json_schema_extra={"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in pairs]}
    )


def _positive_duration(value: object) -> object:
    # Ahead of the check for a string, so that a bare number is told that it lacks a unit.
    if isinstance(value, str | int | float) and parse_duration(str(value)) <= 0:
        raise ValueError("the duration must be above zero")
    return value


Duration = Annotated[
    str, BeforeValidator(_positive_duration), WithJsonSchema({"type": "string", "pattern": DURATION_PATTERN})
]


class SecretReference(Model):
    name: str
    """A Secret in the hub's `elotl` namespace, from which nothing is ever placed."""


class Metadata(Model):
    model_config = ConfigDict(extra="allow")

    name: str
    namespace: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    uid: str | None = None
    generation: int | None = None


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""
    last_heartbeat_time: str | None = None
    last_transition_time: str | None = None
    observed_generation: int | None = None


class Kind(Model):
    """A top-level object. The class variables describe its CRD."""

    API_VERSION: ClassVar[str]
    PLURAL: ClassVar[str]
    NAMESPACED: ClassVar[bool] = False
    COLUMNS: ClassVar[tuple[Obj, ...]] = ()

    api_version: str
    kind: str
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @classmethod
    def from_manifest(cls, obj: Obj) -> Self:
        """Reads what a user wrote: an unknown field is an error."""
        return cls.model_validate(obj, by_name=False)

    @classmethod
    def from_hub(cls, obj: Obj) -> Self:
        """Reads what the hub stores, which may have fields from a later release."""
        return cls.model_validate(obj, extra="ignore")


def column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Obj:
    return {"name": name, "type": kind, "jsonPath": path, **({"priority": 1} if wide else {})}


def condition_column(name: str, condition: str, field: str = "status") -> Obj:
    return column(name, f'.status.conditions[?(@.type=="{condition}")].{field}')


AGE = column("Age", ".metadata.creationTimestamp", "date")
