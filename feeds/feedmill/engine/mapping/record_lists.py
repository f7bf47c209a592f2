"""What profiles tell the readers of XML and JSON, and when a file's lists of records need a `recordPath`."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from feedmill.engine.mapping.headers import entity_named
from feedmill.engine.mapping.profile_registry import Layout
from feedmill.formats.input_file import RecordOptions
from feedmill.formats.sheet import Source
from feedmill.model.entity import Entity


def record_options(path: str | None, layouts: Iterable[Layout], entities: Sequence[Entity]) -> RecordOptions:
    keys = {entity.name: entity.key for entity in entities}
    columns: list[str] = []
    key_columns: list[str] = []
    for layout in layouts:
        columns += [*layout.columns, *layout.profile.headers]
        key_columns += [f"{path}/" for path in layout.profile.rows_for]
        # By the length of their key, so that a SKU's variants come before a product's images.
        for record in sorted(layout.profile.records, key=lambda each: len(keys.get(each.entity, ()))):
            for name, rule in record.fields.items():
                if name in keys.get(record.entity, ()) and not rule.split and not record.implied:
                    renamed = [
                        own for own, theirs in layout.profile.headers.items() if theirs in rule.sources
                    ]
                    key_columns += [column for column in (*rule.sources, *renamed) if "/" in column]
    return RecordOptions(path, list(dict.fromkeys(columns)), list(dict.fromkeys(key_columns)))


def rival_lists(source: Source, chosen: dict[int, Layout], entities: Sequence[Entity]) -> str | None:
    """Why the file needs a `recordPath`: two lists, such as `current` and `archived`, could each be meant."""
    lists = [(at, sheet) for at, sheet in enumerate(source.sheets) if sheet.record_path is not None]
    for (a, first), (b, second) in combinations(lists, 2):
        ours, theirs = set(first.headers), set(second.headers)
        alike = 2 * len(ours & theirs) > len(ours | theirs)
        if not chosen:
            named = {entity_named(entities, first.name), entity_named(entities, second.name)} - {None}
            rivals = alike and len(named) < 2
        elif a in chosen and b in chosen:
            rivals = chosen[a] is chosen[b] and (alike or not chosen[a].signs)
        else:
            rivals = alike and (a in chosen or b in chosen)
        if rivals:
            paths = ", ".join(f"'{sheet.record_path}'" for _, sheet in lists[:20])
            return f"{source.name} has several lists of records: {paths}. Set recordPath to the one to import"
    return None
