"""The body of a PATCH, derived from the body of a POST."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

from feedmill.control.definitions.crud import Written


def patch_of(model: type[BaseModel]) -> Any:
    """The same fields, of which any may be left out."""
    fields: dict[str, Any] = {
        name: (
            Annotated[(field.annotation, *field.metadata, Field(description=field.description))],
            Field(default_factory=lambda: None),
        )
        for name, field in model.model_fields.items()
    }
    return create_model(f"{model.__name__.removeprefix('New')}Patch", __base__=Written, **fields)
