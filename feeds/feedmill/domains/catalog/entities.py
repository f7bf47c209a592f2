"""The entities of the catalog, their store, and the rules that span their records."""

from feedmill.domains.catalog.rules.attributes import TYPES, AttributeTypes, AttributeValues
from feedmill.domains.catalog.rules.price_holds import PriceDeletes, PriceSwings
from feedmill.domains.catalog.rules.price_sync import PriceSync
from feedmill.domains.catalog.rules.prices import InOrder, Money, Windows
from feedmill.domains.catalog.rules.skus import SkuMoves, SkuOfProduct
from feedmill.domains.catalog.rules.status_holds import Deactivation
from feedmill.domains.catalog.rules.tree import Tree
from feedmill.domains.catalog.rules.warnings import OddPrices, SharedGtins
from feedmill.engine.schema import Schema
from feedmill.model.entity import Entity, Field, Reference, Spread
from feedmill.model.types import (
    Choice,
    Currency,
    Date,
    Decimal,
    Gtin,
    Identifier,
    Integer,
    JsonGroups,
    Locale,
    Mixed,
    Text,
    TextList,
    Timestamp,
    Url,
)
from feedmill.stores.documents import Documents, create_indexes, refresh_word_index

ID = Identifier()
NAME = Text(1000)
LONG_TEXT = Text(1_000_000)
AMOUNT = Decimal(4, minimum=0, money=True)
STATUS = Choice("ACTIVE", "INACTIVE", "DRAFT")
DEACTIVATED = ("deactivate", "INACTIVE")
SHOP_ID = Field(
    "shopId", ID, "The shop's own number for it, by which a later file may name it.", derived=True
)
SHOP_COLUMNS = Field(
    "shopColumns",
    JsonGroups(2_000_000),
    "The cells of a shop's file that fit no field. Only that shop's channel writes them.",
    pinnable=False,
)
ATTRIBUTE_COLUMNS = Spread("attr", "productAttributes", name="attributeCode", value="value")

CATEGORIES = Entity(
    "categories",
    "Category",
    key=("categoryCode",),
    fields=(
        Field("categoryCode", ID, required=True),
        Field("name", NAME, required=True, translated=True),
        Field("parentCode", ID, "Blank for a top-level category."),
        Field("position", Integer(), "Order among its siblings."),
        Field("status", STATUS, when_missing=DEACTIVATED),
        Field("description", LONG_TEXT, translated=True),
        Field("path", LONG_TEXT, "The codes from the top level down.", derived=True),
    ),
    references=(Reference("categories", ("parentCode",)),),
)
ATTRIBUTES = Entity(
    "attributes",
    "Attribute",
    key=("attributeCode",),
    fields=(
        Field("attributeCode", ID, required=True),
        Field("name", NAME, required=True, translated=True),
        Field("type", Choice(*TYPES), required=True),
        Field("options", TextList(), "What a SELECT or MULTISELECT allows. With none, any value is allowed."),
    ),
)
PRODUCTS = Entity(
    "products",
    "Product",
    key=("productId",),
    fields=(
        Field("productId", ID, required=True),
        Field("name", NAME, required=True, translated=True),
        Field("status", STATUS, default="DRAFT", when_missing=DEACTIVATED),
        Field("categoryCode", ID, "The main category."),
        Field("brand", NAME),
        Field("description", LONG_TEXT, translated=True),
        Field("tags", TextList(), shared=True),
        Field("launchDate", Date()),
        Field("addTags", TextList(), "Added to the product's other tags.", edits=("add", "tags")),
        Field("removeTags", TextList(), "Taken out of its tags.", edits=("remove", "tags")),
        SHOP_ID,
        SHOP_COLUMNS,
    ),
    references=(Reference("categories", ("categoryCode",)),),
    spread=ATTRIBUTE_COLUMNS,
    indexed_words=("name", "brand", "tags"),
)
SKUS = Entity(
    "skus",
    "SKU",
    key=("skuId",),
    fields=(
        Field("skuId", ID, required=True),
        Field("productId", ID, required=True),
        Field("name", NAME, translated=True),
        Field("gtin", Gtin()),
        Field("weight", Decimal(4, minimum=0, rounded=True), "In kilograms."),
        Field("status", STATUS, when_missing=DEACTIVATED),
        Field("options", Text(2000), "What sets it apart within its product, such as `Size=M|Color=Red`."),
        SHOP_ID,
        SHOP_COLUMNS,
    ),
    references=(Reference("products", ("productId",)),),
    spread=ATTRIBUTE_COLUMNS,
    indexed=("productId", "gtin"),
)
PRICES = Entity(
    "prices",
    "Price",
    key=("skuId", "currency", "priceListId", "minQuantity", "startDate"),
    fields=(
        Field("skuId", ID, required=True),
        Field("currency", Currency(), required=True),
        Field("priceListId", ID, "Blank for the default list."),
        Field("minQuantity", Decimal(4, minimum=0), "Where this quantity tier starts.", default="1"),
        Field("startDate", Timestamp(), "A price with no dates is the base price."),
        Field("amount", AMOUNT, required=True),
        Field("compareAtAmount", AMOUNT, "The regular price, while `amount` is reduced."),
        Field("endDate", Timestamp(end_of_day=True)),
        Field("source", ID, "The profile of the shop whose sale this is.", derived=True),
    ),
    references=(Reference("skus", ("skuId",)),),
    scope="priceListId",
    indexed=("priceListId",),
)
MEDIA = Entity(
    "media",
    "Media",
    key=("productId", "url"),
    fields=(
        Field("productId", ID, required=True),
        Field("url", Url(), required=True),
        Field("skuId", ID, "The SKU that it shows, if only one."),
        Field("position", Integer()),
        Field("altText", Text(2000), translated=True),
    ),
    references=(Reference("products", ("productId",)), Reference("skus", ("skuId",))),
    indexed=("skuId",),
)
PRODUCT_ATTRIBUTES = Entity(
    "productAttributes",
    "Attribute value",
    key=("productId", "attributeCode", "skuId", "locale"),
    fields=(
        Field("productId", ID, required=True),
        Field("attributeCode", ID, required=True),
        Field("skuId", ID, "Blank for a value of the whole product."),
        Field("locale", Locale()),
        Field("value", Mixed(LONG_TEXT.max_length), "Of the attribute's type.", required=True),
    ),
    references=(
        Reference("products", ("productId",), owned=True),
        Reference("attributes", ("attributeCode",)),
        Reference("skus", ("skuId",), owned=True),
    ),
    indexed=("skuId", "attributeCode"),
)
CATEGORY_ASSOCIATIONS = Entity(
    "categoryAssociations",
    "Category association",
    key=("productId", "categoryCode"),
    fields=(
        Field("productId", ID, required=True),
        Field("categoryCode", ID, required=True),
        Field("position", Integer(), "The product's place within the category."),
    ),
    references=(Reference("products", ("productId",)), Reference("categories", ("categoryCode",))),
)


def catalog_store(tenant: str, catalog_id: str) -> Documents:
    return Documents("pim", tenant, catalog_id)


def refresh_search() -> None:
    refresh_word_index("pim", PRODUCTS)


PIM = Schema(
    (PRODUCTS, CATEGORIES, ATTRIBUTES, SKUS, PRICES, MEDIA, PRODUCT_ATTRIBUTES, CATEGORY_ASSOCIATIONS),
    store=lambda run: catalog_store(run.tenant, run.params.catalog_id),
    migrate=lambda: create_indexes("pim", (SKUS, PRICES, MEDIA, PRODUCT_ATTRIBUTES)),
    partitioned=("products", "prices", "media", "categoryAssociations"),
    partition_records=200_000,
    rules=(
        Tree("categories", parent="parentCode", path="path"),
        AttributeTypes("attributes"),
        SkuMoves("skus", part="media"),
        SkuMoves("skus", part="productAttributes"),
        Money("prices", currency="currency", amounts=("amount", "compareAtAmount")),
        InOrder("prices", start="startDate", end="endDate"),
        Windows("prices", start="startDate", end="endDate"),
        SharedGtins("skus"),
        OddPrices("prices"),
        PriceSync("prices"),
        PriceDeletes("prices"),
        PriceSwings("prices"),
        *map(Deactivation, ("categories", "products", "skus")),
        SkuOfProduct("media"),
        AttributeValues("productAttributes"),
        SkuOfProduct("productAttributes"),
    ),
)
