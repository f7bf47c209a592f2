"""Feeds for sales channels: the product view, a filter and formulas, the channel's rules, then a file."""
