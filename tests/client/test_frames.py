import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from feedmill.client import UsageError
from feedmill.client.frames import write_json_lines

PARIS = pd.Timestamp("2027-07-03 10:00", tz="Europe/Paris")


def written(frame, folder):
    write_json_lines(frame, folder / "frame.gz")
    return gzip.decompress((folder / "frame.gz").read_bytes()).decode().splitlines()


def test_each_kind_of_column_is_written_as_its_owner_means_it(tmp_path):
    for values, dtype, wanted in (
        ([0.1 + 0.2, 10000.1 - 10000, 0.3 - 0.1 - 0.2, 1e-7, 17.0], None, "0.3 0.1 0 0.0000001 17"),
        ([4006381333931, None, np.inf], None, '4006381333931 null "inf"'),
        ([19.99, None], "float32", "19.99 null"),
        ([19.99, None], "Float32", "19.99 null"),
        ([19.99, None], "float[pyarrow]", "19.99 null"),
        ([2**60 + 1, None], "Int64", "1152921504606846977 null"),
        ([2**60 + 1, None], "category", "1152921504606846977 null"),
        (["007", "NA", None], "category", '"007" "NA" null'),
        ([True, None], "boolean", "true null"),
        ([Decimal("1.10"), Decimal("1E+3"), Decimal("NaN"), pd.NA], object, "1.10 1000 null null"),
        ([["a,b", None, "c|d"], np.array([1.0, 2.5]), {"z", "y"}], object, '["a,b","c|d"] [1,2.5] ["y","z"]'),
        ([PARIS, None], None, '"2027-07-03T10:00:00+02:00" null'),
        (["2027-07-04", None], "datetime64[s]", '"2027-07-04" null'),
        (["2027-07-04", "2027-07-04 08:00"], "datetime64[s]", '"2027-07-04T00:00:00" "2027-07-04T08:00:00"'),
    ):  # fmt: skip
        column = pd.Series(values, dtype=dtype if dtype != "category" else object).astype(dtype or object)
        frame = pd.DataFrame({"x": column if dtype else pd.Series(values)})
        assert " ".join(line[5:-1] for line in written(frame, tmp_path)) == wanted, (values, dtype)


def test_only_a_named_index_becomes_a_column(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "n": [1.5, 2]})
    for same in (
        frame,
        frame.set_index("id"),
        frame.set_index("id", drop=False),
        frame.set_index(["id", "n"]),
    ):
        assert written(same.iloc[1:], tmp_path) == ['{"id":"b","n":2}']


def test_a_frame_that_cannot_be_sent_truly_is_refused(tmp_path):
    for frame, cause in (
        (pd.DataFrame({"skuId": [12345678901234567, None]}), "skuId: A float this large has lost digits"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' more than once"),
        (pd.DataFrame({("a", "b"): [1]}), "several levels"),
        (pd.DataFrame({"name": [b"Hat"]}), "name: A value of type bytes"),
        (pd.DataFrame({"name": []}), "empty"),
    ):
        with pytest.raises(UsageError, match=cause):
            written(frame, tmp_path)
