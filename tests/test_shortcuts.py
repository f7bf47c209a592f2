"""Long columns and large files take quicker paths. Each must give what the plain one gives."""

import random
from zipfile import ZipFile

import bson
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from feedmill.domains.catalog.entities import PIM
from feedmill.engine.validate import records
from feedmill.formats import deflate
from feedmill.formats.csv import reader
from feedmill.model import threads
from feedmill.model.arrow import sorting, strings
from feedmill.model.arrow.cells import Cells, FileConventions
from feedmill.model.arrow.columns import pick, rearranged
from feedmill.model.arrow.sorting import sort_order
from feedmill.model.arrow.strings import SPACE, repetitive, trimmed
from feedmill.model.fields import dates
from feedmill.model.threads import MANY_ROWS
from feedmill.model.types import Date, Timestamp
from feedmill.stores.mongo.document_writer import to_documents, to_values
from feedmill.stores.sql.connection import connected
from feedmill.stores.sql.migrations import migrate
from tests.formats.files import load, rows
from tests.shop import Shop

ROWS = MANY_ROWS + 7


@pytest.mark.parametrize(
    ("letters", "lengths"),
    [("07", [9]), ("aZ~ \x1f", range(33)), ("é😀a", range(8)), ("a\0", range(4)), ("ab", [40]), ("a", [0])],
)
def test_keys_sort_as_arrow_sorts_them(letters, lengths):
    chance = random.Random(1)
    distinct = ["".join(chance.choices(letters, k=chance.choice(lengths))) for _ in range(5000)]
    for blanks in ([], [None] * 50):
        keys = pa.array(chance.choices(distinct + blanks, k=2 * ROWS), pa.string())[3:]
        assert np.array_equal(sort_order(keys), pc.sort_indices(keys))


def test_a_repetitive_column_is_rearranged_as_any_other():
    column = pa.array(random.Random(1).choices(["a", "", None, "é"], k=ROWS))
    at = np.random.default_rng(1).integers(-1, ROWS, ROWS)
    assert repetitive(column) and not repetitive(pa.array(map(str, range(ROWS))))
    assert rearranged(column, at).equals(pick(column, at))


def test_every_kind_of_space_is_trimmed_where_it_is_the_only_one():
    assert {trimmed(pa.array([f"{space}a", f"a{space}"])).unique()[0].as_py() for space in SPACE} == {"a"}


@pytest.mark.parametrize("locale", [None, "en-US"])
@pytest.mark.parametrize(
    "weights",
    [
        {"03/04/2026": 50, "25/04/2026 10:00": 50, "2026-02-30": 1, None: 1},
        # By distinct values the month would come first, and by cells the day.
        {"03/04/2026": 5, "25/04/2026": 5000, "04/25/2026": 1, "04/26/2026": 1},
    ],
)
def test_repeated_dates_are_read_once_with_the_same_result(monkeypatch, weights, locale):
    text = pa.array(random.Random(1).choices(list(weights), list(weights.values()), k=ROWS))

    def read(kind):
        cells = Cells(text)
        parsed = kind.parse(cells, FileConventions(locale, timezone="Europe/Paris"))
        logged = [(texts.to_pylist(), reading) for log in cells.logs for texts, reading in log.entries]
        return parsed.values, parsed.problems, logged

    assert repetitive(text)
    quick = read(Date()), read(Timestamp())
    monkeypatch.setattr(dates, "repetitive", lambda _: False)
    assert quick == (read(Date()), read(Timestamp()))


@pytest.mark.parametrize("odd", ["", '"a\n,b",2\r\n', "short\n", "1,2,3\n", "\n", f"{'x' * 300},1\n"])
def test_a_csv_file_reads_the_same_on_several_cores(tmp_path, monkeypatch, odd):
    lines = "".join(f"S{n},{n}\r\n" for n in range(200))
    (path := tmp_path / "stock.csv").write_bytes(f"sku,name\r\n{lines}{odd}{lines}".encode())
    (plain,) = load(path).sheets
    monkeypatch.setattr(reader, "THREADED_SIZE", 101)
    (quick,) = load(path).sheets
    assert (rows(quick), list(quick.rows), quick.faults) == (rows(plain), list(plain.rows), plain.faults)


@pytest.mark.parametrize("block", ["THREADED_SIZE", "ROW_SIZE"])
def test_a_line_break_in_a_cell_stays_whole_at_the_end_of_a_block(tmp_path, monkeypatch, block):
    (path := tmp_path / "stock.csv").write_bytes(b"sku,name\r\n" + b'S1,"a\r\nb"\r\n' * 50)
    for size in range(100, 111):
        monkeypatch.setattr(reader, block, size)
        assert rows(load(path).sheets[0]) == [["S1", "a\r\nb"]] * 50


def test_lines_are_counted_across_pieces(monkeypatch):
    monkeypatch.setattr(reader, "MB", 3)
    chance = random.Random(1)
    for size in [*range(20)] * 10:
        text = bytes(chance.choices(b"a\r\n", k=size))
        assert reader._count_lines(text) == len((text + b"a").splitlines())


@pytest.mark.parametrize("limit", [10, deflate.ZIP64_LIMIT])
def test_pieces_that_were_compressed_apart_make_a_valid_zip(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(deflate, "ZIP64_LIMIT", limit)
    pieces = [b"abc" * 50_000, b"", random.Random(1).randbytes(70_000)]
    with ZipFile(tmp_path / "out.zip", "w") as archive:
        for name in ("first", "sécond"):
            with deflate.new_member(archive, name) as member:
                for piece in pieces:
                    member.append(deflate.deflate(piece))
                member.opening = b"head"
    with ZipFile(tmp_path / "out.zip") as archive:
        for info in archive.infolist():
            assert archive.read(info) == b"head" + b"".join(pieces)
            # Readers that stream believe the header before the data, and not the directory.
            assert (
                (tmp_path / "out.zip")
                .read_bytes()[info.header_offset :]
                .startswith(info.FileHeader(limit == 10))
            )


def test_a_long_file_is_planned_as_a_short_one_would_be(stores, tenant, monkeypatch):
    migrate()
    depot = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    depot.send("skuId\nS1\nS2", entity="skus")
    numbers = random.Random(1).sample(range(ROWS), ROWS)
    text = "skuId,lotCode,expiryDate\n" + "".join(f"S1,L{n},{n % 28 + 1}.04.2030\n" for n in numbers)
    assert depot.send(text).counts == {"created": ROWS}
    with connected() as sql:
        sql.exec_driver_sql(
            "UPDATE lots SET expiry_date = NULL WHERE instance_id = %s AND lot_code = 'L7'", (depot.tenant,)
        )
        sql.commit()
    text += "S1,L8,09.04.2030\nS1,L9,2031-01-01\n,L9,\nS2,L1,never\nS2,L2,\n"

    def preview():
        done = depot.send(text, dryRun=True)
        return done.counts, done.errors, done.feed.changes(done.run, 1, 10).items

    quick = preview()
    assert quick[0] == {"created": 1, "updated": 1, "unchanged": ROWS - 1} and len(quick[1]) == 3
    for module in (records, sorting, strings, threads):
        monkeypatch.setattr(module, "MANY_ROWS", 10 * ROWS)
    assert preview() == quick


def test_documents_are_encoded_as_the_driver_encodes_them():
    rows = {
        "name.fr-FR": ["Été 😀", None, "a\0b", "x" * 70_000],
        "tags": ["a|b\\|c", None, "a|b\\|c", "d"],
        "launchDate": ["2026-01-31", "1969-12-31", None, None],
        "amount": ["19.9", "0", None, "99999999999.9999"],
        "position": ["1", "-1", str(2**31 - 1), None],
        "brand": [None] * 4,
    }
    ids, common = ["a", "é", "c", "d"], {"instanceId": "shop"}
    for entity in (PIM["products"], PIM["prices"], PIM["media"]):
        # Sliced, as the columns of a plan's slice are.
        columns = {
            name: pa.array([None, *each], pa.string())[1:] for name, each in rows.items() if entity.has(name)
        }
        values = {
            name.replace(".", ":"): to_values(entity.field(name).type, each) for name, each in columns.items()
        }
        plain = [
            bson.encode(
                {"_id": id}
                | {name: each[at] for name, each in values.items() if each[at] is not None}
                | common
            )
            for at, id in enumerate(ids)
        ]
        assert (
            columns and [each.raw for each in to_documents(entity, pa.array(ids), columns, common)] == plain
        )
