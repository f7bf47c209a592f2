"""A base for models that refuse unknown names."""

from typing import Any, Self

from pydantic import BaseModel, ModelWrapValidatorHandler, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError


class StrictModel(BaseModel):
    """Where `extra="forbid"` refuses a name, the error says which names are allowed."""

    @model_validator(mode="wrap")
    @classmethod
    def _list_names(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:
            extras = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"]
            extras = [where for where in extras if len(where) == 1]  # not those of a model within
            if not extras:
                raise
            names = ", ".join(field.alias or name for name, field in cls.model_fields.items())
            unknown = PydanticCustomError("unknown_name", "Unknown name; use {names}", {"names": names})
            problems = [InitErrorDetails(type=unknown, loc=where, input=None) for where in extras]
            raise ValidationError.from_exception_data(cls.__name__, problems) from None
