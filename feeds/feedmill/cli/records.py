"""`feedmill show`, `find` and `edit`."""

from itertools import islice
from typing import Annotated

import typer

from feedmill.cli.connection import connect
from feedmill.cli.options import Catalog, DryRun, ErrorFile, Instance, Json, Limit, Parameters, pairs
from feedmill.cli.output import print_json, say, show, show_list
from feedmill.cli.run_progress import finish
from feedmill.client import Client, Resource
from feedmill.model.errors import FeedmillError, NotFound

app = typer.Typer()

Entity = Annotated[str, typer.Option(help="Such as skus, prices or inventoryPositions.")]
Store = Annotated[str | None, typer.Option(help="`inventory` for its skus.")]
PARTS = ("skus", "media", "attributes", "categories")
# Too long for a table. `show` and `--json` have it.
LONG = "description"


def _texts(given: list[str] | None, form: str) -> dict[str, str]:
    """NAME=TEXT options, with the text exactly as it was typed."""
    if bad := [each for each in given or () if "=" not in each[1:]]:
        raise typer.BadParameter(f"{bad[0]!r} is not {form}")
    return dict(each.split("=", 1) for each in given or ())


def _print_table(items: list[Resource], *left_out: str) -> None:
    """Only the columns that hold something."""
    names = dict.fromkeys(name for item in items for name in item if name.partition(".")[0] not in left_out)
    show_list(items, [name for name in names if any(item.get(name) for item in items)], as_json=False)


@app.command()
def find(
    text: Annotated[list[str] | None, typer.Argument(help="Words, the start of an id, or a GTIN.")] = None,
    entity: Entity = "products",
    where: Annotated[
        list[str] | None,
        typer.Option("--filter", "-f", metavar="FIELD=VALUE", help="An exact value. May be repeated."),
    ] = None,
    store: Store = None,
    instance: Instance = None,
    catalog: Catalog = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Search the stored products, or list any other records."""
    filters, search = _texts(where, "FIELD=VALUE"), " ".join(text or ())
    # One more than is shown, to tell whether there are more.
    records = connect(instance).iter_records(
        entity, filters, search=search, store=store, catalog=catalog, limit=limit + 1
    )
    found = list(islice(records, limit))
    if as_json:
        print_json(found)
    elif found:
        _print_table(found, LONG)
    else:
        say(f"No {entity} match.")
    if next(records, None):
        say("There are more; raise --limit to see them.", err=True)


@app.command("show")
def show_product(
    id: Annotated[str, typer.Argument(help="A productId or a skuId.")],
    instance: Instance = None,
    catalog: Catalog = None,
    as_json: Json = False,
) -> None:
    """Show a product with its SKUs, prices, stock, images and attributes."""
    product = _product(connect(instance), id, catalog)
    if as_json:
        print_json(product)
        return
    show({name: value for name, value in product.items() if name not in PARTS}, as_json=False)
    of_skus = {name: [each for sku in product["skus"] for each in sku[name]] for name in ("prices", "stock")}
    for title in ("skus", *of_skus, *PARTS[1:]):
        if items := (product | of_skus)[title]:
            say("", title)
            _print_table(items, "productId", *of_skus)


def _product(client: Client, id: str, catalog: str | None) -> Resource:
    for name in ("productId", "skuId"):
        try:
            return dict(client.get("/product-view", catalogId=catalog, **{name: id}))
        except FeedmillError as error:
            if error.code != NotFound.code:
                raise
    raise NotFound(f"No product or SKU has the id '{id}'. Search with `feedmill find`")


@app.command()
def edit(
    entity: Annotated[str, typer.Argument(help="Such as products, prices or inventoryPositions.")],
    where: Annotated[str, typer.Option(help="A formula that chooses the records. TRUE means all.")],
    formulas: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=FORMULA", help="A new value. May be repeated.")
    ] = None,
    release: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Let senders write it again. May be repeated.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="Of the times that state no offset; else UTC.")] = None,
    dry_run: DryRun = False,
    store: Store = None,
    instance: Instance = None,
    catalog: Catalog = None,
    errors: ErrorFile = None,
    parameter: Parameters = None,
    as_json: Json = False,
) -> None:
    """Change stored records by formulas. It exits as `import` does."""
    values, parameters, client = _texts(formulas, "FIELD=FORMULA"), pairs(parameter), connect(instance)
    run = client.edit(
        entity,
        where,
        values,
        release=release,
        timezone=timezone,
        dry_run=dry_run,
        store=store,
        catalog=catalog,
        parameters=parameters,
        wait=False,
    )
    finish(client, run, as_json, errors)
