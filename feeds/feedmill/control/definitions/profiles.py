"""A tenant's saved profiles, and a look at an upload through them."""

from typing import Any

from pydantic import ConfigDict, Field

from feedmill.control.actor import Actor
from feedmill.control.definitions.crud import Definition, DefinitionKind, Stamps, definition_table
from feedmill.control.definitions.parameters import check
from feedmill.control.storage import Id, Record, checked
from feedmill.control.transfers.uploads import get_upload, size_of
from feedmill.domains import feeds
from feedmill.domains.catalog.shops.item_formulas import check_item
from feedmill.engine.feed import Run
from feedmill.engine.file_feed import FileFeed
from feedmill.engine.inspection import Inspection, inspect
from feedmill.engine.mapping.headers import fold, has_field, is_spread, nearest
from feedmill.engine.mapping.profile import Profile, RecordRule, folded
from feedmill.engine.mapping.profile_registry import BUILT_IN, SAVED, resolve
from feedmill.engine.mapping.stored_matches import entity_to_search
from feedmill.engine.matching_profiles import inspect_with_offers
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput
from feedmill.model.types import locale_tag

EXAMPLE: dict[str, Any] = {
    "profileId": "loja",
    "extends": "woocommerce",
    "headers": {"Preço": "Regular price"},
}


class NewProfile(Definition, Profile):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [EXAMPLE]})

    profile_id: Id
    name: str = Field(default="", max_length=200)


class UnsavedProfile(NewProfile):
    profile_id: Id = "unsaved"


class SavedProfile(NewProfile, Stamps):
    model_config = ConfigDict(extra="ignore")

    instance_id: Id


class BuiltIn(Record):
    profile_id: str
    name: str
    feed: str
    columns: list[str] = Field(description="What a profile that extends it can map headers to.")


def built_in() -> list[BuiltIn]:
    feeds()  # They are declared beside the feeds.
    return [
        BuiltIn(profile_id=name, name=each.title, feed=each.feed, columns=each.columns)
        for name, each in BUILT_IN.items()
    ]


def _prepare(actor: Actor, profile: SavedProfile) -> SavedProfile:
    _check_profile(actor, profile)
    return profile.model_copy(update={"name": profile.name or profile.profile_id})


def _check_profile(actor: Actor, profile: Profile) -> None:
    importers = [feed for feed in feeds().values() if isinstance(feed, FileFeed)]
    entities = [each for feed in importers for each in feed.targets(actor.tenant)]
    if profile.profile_id in {*BUILT_IN, *(name.partition("-")[0] for name in BUILT_IN)}:
        raise BadInput(
            f"profileId: '{profile.profile_id}' is built in. Choose another id, and name it in `extends`"
        )
    if not resolve(profile).profile.records:
        raise BadInput("records: No column is mapped. Map at least one, or extend a built-in profile")
    check_item(profile.item)
    if profile.item and profile.extends and not BUILT_IN[profile.extends].profile.item:
        raise BadInput(f"item: The profile '{profile.extends}' has no item. Change it with `records`")
    if profile.carry_down and not profile.group_by:
        raise BadInput("carryDown: Name the column that a product's rows share in `groupBy`")
    if used := [name for name in profile.columns() if fold(name) in folded(profile.ignore)]:
        raise BadInput(f"ignore: The profile also uses the column '{used[0]}'")
    if profile.unpivot and fold(profile.unpivot.name) == fold(profile.unpivot.value):
        raise BadInput("unpivot: Give `name` and `value` two different names")
    base = resolve(profile.model_copy(update={"records": []})).profile.records
    for at, record in enumerate(profile.records):
        if unknown := set(record.feeds) - set(names := [feed.name for feed in importers]):
            raise BadInput(f"records.{at}.feeds: '{min(unknown)}' is not one of {', '.join(names)}")
        joins = not (record.when or record.sheet) and any(each.entity == record.entity for each in base)
        _check_record(f"records.{at}", record, entities, whole=not joins)


def _check_record(where: str, record: RecordRule, entities: list[Entity], *, whole: bool) -> None:
    named = [each for each in entities if each.name == record.entity]
    if not named:
        hint = nearest(record.entity, [each.name for each in entities])
        raise BadInput(f"{where}.entity: '{record.entity}' is no entity or object type{hint}")
    derived = {field.name for each in named for field in each.fields if field.derived}
    for name, rule in record.fields.items():
        if name in derived or not any(has_field(each, name) for each in named):
            hint = nearest(name, [field.name for each in named for field in each.columns])
            raise BadInput(f"{where}.fields: {record.entity} has no field '{name}'{hint}")
        _, dot, ending = name.partition(".")
        if dot and not any(is_spread(each, name) for each in named) and locale_tag(ending) != ending:
            raise BadInput(f"{where}.fields: '{name}' must end in a locale, written like fr or fr-FR")
        if not any(
            (rule.column, rule.formula, rule.default_column, rule.parameter, rule.constant, rule.default)
        ):
            raise BadInput(
                f"{where}.fields.{name}: Give a column, a formula, a constant, a default or a parameter"
            )
        if rule.create_only and name in named[0].key:
            raise BadInput(f"{where}.fields.{name}: A part of the key cannot be createOnly")
        if rule.match:
            try:
                entity_to_search(entities, name, rule.match)
            except BadInput as error:
                raise BadInput(f"{where}.fields.{name}: {error.message}") from None
    key = [name for name in named[0].key if named[0].field(name).required]
    if whole and (lacking := [name for name in key if name not in record.fields]):
        raise BadInput(f"{where}.fields: {record.entity} needs its key field '{lacking[0]}'")
    if sum(bool(rule.split) for name, rule in record.fields.items() if name in named[0].key) > 1:
        raise BadInput(f"{where}.fields: Only one part of a key can be split")


PROFILES = DefinitionKind(
    noun="profile",
    prefix="profile",
    table=definition_table(SAVED, "profileId", "instanceId -createdAt"),
    model=SavedProfile,
    prepare=_prepare,
)


class InspectRequest(Record):
    instance_id: Id | None = None
    job_type: str = "CATALOG_IMPORT"
    parameters: dict[str, Any] = Field(default={}, description="As for a run, without `fileUrl`.")
    profile: UnsavedProfile | None = Field(
        default=None, description="To try in place of a saved one. It may be incomplete."
    )
    use_saved: bool = Field(default=True, description="With no profile given, try the saved ones.")


def inspect_upload(actor: Actor, upload_id: str, asked: InspectRequest) -> Inspection:
    upload = get_upload(actor, upload_id, "")
    config = asked.parameters | {"jobType": asked.job_type, "fileUrl": upload.file_url}
    feed = check(actor, config, whole=False)
    if not isinstance(feed, FileFeed):
        raise BadInput(f"jobType: {asked.job_type} imports no file")
    # The upload has already passed the tenant's limit.
    size = size_of(upload.s3_key)
    run = Run(upload_id, actor.tenant, checked(feed.params, config), upload.s3_key, max(size, 2**28))
    if asked.use_saved and not asked.profile and not run.params.profile:
        return inspect_with_offers(feed, run)
    seen = inspect(feed, run, asked.profile)
    if asked.profile and asked.profile.records:
        try:
            _check_profile(actor, asked.profile)
        except BadInput as error:
            seen.problem = error.message
    return seen
