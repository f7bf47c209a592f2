"""The command columns that the app Matrixify adds to Shopify's product file."""

import pyarrow as pa

from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import KEY
from feedmill.model.errors import BadInput
from feedmill.model.types import TextList

# By column, the commands that an import carries out. A file with any other is refused.
SUPPORTED = {
    "Command": "MERGE|UPDATE|NEW",
    "Variant Command": "MERGE|UPDATE",
    "Image Command": "MERGE|REPLACE",
    "Tags Command": "MERGE|REPLACE|DELETE",
}


def refuse_unsupported_commands(rows: SheetRows) -> None:
    supported = {"Command": "DELETE"} if rows.file.deleting else SUPPORTED
    for name, commands in supported.items():
        column = rows[name]
        other = column.filter(column.stated & ~column.matches(f"(?i)^({commands})$"))
        if len(other.at):
            raise BadInput(
                f"{column.label}: row {rows.sheet.rows[other.at[0]]}{rows.place} says '{other.text[0]}', "
                f"but this import carries out only {commands.replace('|', ', ')}. Take such rows out of the "
                "file. To delete products, send their rows by themselves with mode=delete"
            )
    if rows.file.mode in ("upsert", "sync"):
        rows.warn(
            rows["Command"].matches("(?i)^(UPDATE|NEW)$"),
            "Command: UPDATE and NEW were read as MERGE. To only update or create, set the mode",
        )


def delete_whole_products(rows: SheetRows) -> None:
    """DELETE needs only a handle, so the product's other records come from the store."""
    products = rows["@product"].filter(rows["Command"].matches("(?i)^DELETE$"))
    if not len(products.at) or not rows.file.wants("products"):
        return
    rows.add("products", {"productId": products.using(rows["Command"])})
    skus = rows.file.find("skus", ["productId"], "productId", products.text)
    at = locate(skus["productId"], products.text)
    variants = products.take(at[at >= 0]).holding(skus[KEY].filter(at >= 0))
    rows.add("skus", {"skuId": variants})
    for name, owners in {"prices": variants, "media": products, "categoryAssociations": products}.items():
        entity = rows.file[name]
        key = entity.split(rows.file.find(name, [], entity.key[0], owners.text)[KEY])
        at = locate(key[entity.key[0]], owners.text)
        theirs = owners.take(at[at >= 0])
        fields = {part: theirs.holding(each.filter(at >= 0), canonical=True) for part, each in key.items()}
        rows.add(name, fields)


def apply_tags_command(rows: SheetRows) -> None:
    """MERGE adds the row's tags to the stored ones, and DELETE takes them away."""
    command, tags = rows["Tags Command"], rows["Tags"].using(rows["Tags Command"])
    partial, deletes = command.matches("(?i)^(MERGE|DELETE)$"), command.matches("(?i)^DELETE$")
    rows["Tags"] = tags
    if not (partial & tags.given).any():
        rows["Tags"] = tags.only(~partial | tags.stated)
        return
    stored = TextList().items(rows.file.stored("products", "tags", rows["@product"].text)).to_pylist()
    texts = tags.text.to_pylist()
    for at in tags.at[partial & tags.given]:
        old = {tag.casefold(): tag for tag in stored[at] or ()}
        named = {tag.strip().casefold(): tag.strip() for tag in (texts[at] or "").split(",") if tag.strip()}
        kept = [tag for key, tag in old.items() if not (deletes[at] and key in named)]
        kept += [tag for key, tag in named.items() if not deletes[at] and key not in old]
        texts[at] = ",".join(tag.replace(",", "\\,") for tag in kept) or CLEAR
    rows["Tags"] = tags.holding(pa.array(texts, pa.string())).only(~partial | tags.stated)
