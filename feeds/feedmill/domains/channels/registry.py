"""Every channel, by name."""

from feedmill.domains.channels.ad_platforms import GOOGLE, META
from feedmill.domains.channels.channel import Channel

CUSTOM = Channel(
    name="custom",
    title="Your own columns",
    formats=("csv", "tsv", "xlsx", "xml", "jsonl"),
    active_only="unless named",
)
CHANNELS = {
    channel.name: channel
    for channel in (
        GOOGLE,
        META,
        CUSTOM,
    )
}
