"""The body of a PATCH, derived from the body of a POST."""

from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field, create_model

from feedmill.control.definitions.crud import Written


def patch_of(model: type[BaseModel]) -> Any:
    """The same fields, of which any may be left out."""
    fields: dict[str, Any] = {
        name: (
            Annotated[(_removable(field.annotation), *field.metadata, Field(description=field.description))],
            Field(default_factory=lambda: None),
        )
        for name, field in model.model_fields.items()
    }
    return create_model(f"{model.__name__.removeprefix('New')}Patch", __base__=Written, **fields)


def _removable(annotation: Any) -> Any:
    """In an object such as a profile's `headers`, a null removes its key."""
    if get_origin(annotation) is not dict:
        return annotation
    key, value = get_args(annotation)
    return annotation if value is Any else dict[key, value | None]  # type: ignore[valid-type]
