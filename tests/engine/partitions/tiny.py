"""Has small files planned as large ones are."""

from contextlib import contextmanager

import pytest

from feedmill.formats import blocks
from feedmill.formats.csv import blocks as csv_blocks
from feedmill.formats.nested import tables
from feedmill.formats.parquet import reader as parquet_reader
from feedmill.settings import settings
from tests.shop import Shop


@contextmanager
def tiny_partitions(size=1000):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "LARGE", 0)
        patch.setattr(csv_blocks, "START_SIZE", 150)
        patch.setattr(tables, "BATCH_ROWS", 7)
        patch.setattr(parquet_reader, "BATCH_ROWS", 7)
        patch.setattr(settings(), "partition_bytes", size)
        yield


class PartitionedShop(Shop):
    def plan(self, content=None, /, **options):
        with tiny_partitions():
            return super().plan(content, **options)

    def apply(self, feed, run, work):
        if work.partitions:
            # Out of order, and one of them twice.
            for number in [*reversed(range(work.partitions.count)), 0]:
                work.partitions.plan(number)
            work = work.partitions.join()
        return super().apply(feed, run, work)
