"""The parameters of a channel export."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from feedmill.domains.channels.channel import Channel, Format
from feedmill.domains.channels.items import ItemParams, column_name
from feedmill.domains.channels.registry import CHANNELS
from feedmill.domains.commerce_params import HOLD_PRICE_PERCENT
from feedmill.engine.params import AnyCase, ApprovalParams, Percent
from feedmill.formulas import Formula
from feedmill.model.entity import KEY

# The parameters that make it another feed, and not just another selection or wording of the same one.
IDENTITY = ("channel", "format", "gzip", "catalogId", "currency", "priceListId", "locale")
SELECTION = ("where", "locationCodes", "fields")


def _known_channel(name: str) -> str:
    if name not in CHANNELS:
        raise ValueError(f"'{name[:100]}' is not a channel; use one of {', '.join(CHANNELS)}")
    return name


def _known_columns(formula: Formula) -> Formula:
    for name in formula.columns:
        column_name(name)
    return formula


ItemFormula = Annotated[Formula, AfterValidator(_known_columns)]


class ChannelParams(ItemParams, ApprovalParams):
    channel: Annotated[str, AnyCase, AfterValidator(_known_channel)] = Field(
        description="Whom the file is for.", json_schema_extra={"enum": [*CHANNELS]}
    )
    format: Annotated[Format | None, AnyCase] = Field(
        default=None, description="By default `xml` for Google, and `csv` for the rest."
    )
    gzip: bool = Field(default=False, description="Compress the file.")
    max_megabytes: float | None = Field(
        default=None,
        ge=0.001,
        le=1e6,
        description="A larger CSV file is split between products, and its parts are zipped.",
    )
    where: Annotated[ItemFormula | None, BeforeValidator(lambda text: text or None)] = Field(
        default=None, description="A formula that chooses the items."
    )
    fields: dict[str, ItemFormula] = Field(
        default={},
        max_length=500,
        validate_default=True,
        description="A formula for each output column. It adds to the channel's own, or replaces one.",
    )
    publish: bool = Field(
        default=True, description="False only makes a file: the job's feed is neither compared nor replaced."
    )
    dry_run: bool = Field(default=False, description="Make and compare the file, but do not publish it.")
    hold_delete_percent: Percent = Field(
        default=20, description="Of the published items, removed or sold out."
    )
    hold_price_percent: Percent = Field(
        default=HOLD_PRICE_PERCENT, description="Of the published prices, moved by `holdPriceFactor`."
    )
    hold_price_factor: float = Field(
        default=3, gt=1, le=1e9, description="The move, either way, that counts towards `holdPricePercent`."
    )
    hold_minimum: int = Field(
        default=10, ge=1, description="Fewer price moves or sold-out items than this never hold a run."
    )

    @field_validator("format")
    @classmethod
    def _check_format(cls, format: Format | None, info: ValidationInfo) -> Format | None:
        channel = CHANNELS.get(info.data.get("channel", ""))
        if format and channel and format not in channel.formats:
            raise ValueError(f"The channel {channel.name} takes {' or '.join(channel.formats)}")
        return format

    @field_validator("gzip")
    @classmethod
    def _check_gzip(cls, gzip: bool, info: ValidationInfo) -> bool:
        if gzip and info.data.get("format") == "xlsx":
            raise ValueError("A workbook is compressed already")
        return gzip

    @field_validator("fields")
    @classmethod
    def _check_fields(cls, fields: dict[str, Formula], info: ValidationInfo) -> dict[str, Formula]:
        if not (channel := CHANNELS.get(info.data.get("channel", ""))):
            return fields
        if not (fields or channel.fields or channel.arrange):
            raise ValueError('Give a formula for each column, such as {"sku": "[skuId]"}')
        if channel.rss:
            fields = {name.removeprefix("g:"): formula for name, formula in fields.items()}
        as_xml = (info.data.get("format") or channel.formats[0]) == "xml"
        for name in fields:
            if not (name.strip() and name.isprintable() and len(name) <= 200):
                raise ValueError("A column needs a name of 1 to 200 printable characters")
            if name == KEY:
                raise ValueError(f"The name {KEY} is reserved")
            if as_xml and not (re.sub("[.-]", "_", name).isidentifier() and name[0] not in ".-"):
                raise ValueError(f"'{name}' cannot name an XML element. Use letters, digits and underscores")
        return fields

    @property
    def declaration(self) -> Channel:
        return CHANNELS[self.channel]

    @property
    def file_format(self) -> Format:
        return self.format or self.declaration.formats[0]

    @property
    def max_bytes(self) -> int | None:
        limits = (self.declaration.max_bytes, int((self.max_megabytes or 0) * 1_000_000))
        return min(filter(None, limits), default=None)

    @property
    def identity(self) -> dict[str, Any]:
        values = self.model_dump(by_alias=True) | {"format": self.file_format}
        return {name: values[name] for name in IDENTITY}

    def departures_from(self, job: dict[str, Any]) -> list[str]:
        """Which of the filter, locations and formulas that a job sets are not these. Adding is no change."""
        own = {name: job[name] for name in SELECTION if job.get(name)}
        usual = ChannelParams.model_validate(self.identity | {"fields": self.fields} | own)
        same = {
            "where": usual.where == self.where,
            "locationCodes": set(usual.location_codes or ()) == set(self.location_codes or ()),
            "fields": all(self.fields.get(name) == formula for name, formula in usual.fields.items()),
        }
        return [name for name in own if not same[name]]
