import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from feedmill.model.types import Date, Timestamp
from tests.model.reading import read, refused

APRIL_THIRD = [
    "2026-04-03", "2026/04/03", "2026.4.3", "2026. 04. 03.", "20260403", "2026年4月3日", "２０２６-０４-０３",
    "3 Apr 2026", "03-APR-26", "3rd April 2026", "3rd of April, 2026", "April 3, 2026", "Apr. 3 2026",
    "Friday, April 3, 2026", "2026-Apr-03", "03Apr2026", "3. April 2026", "3 avr. 2026", "3 de abril de 2026",
    "3 kwietnia 2026", "2026-04-03 00:00:00", "2026-04-03T00:00:00.000Z",
]  # fmt: skip


@pytest.mark.parametrize("locale", [None, "en-US", "de-DE", "ja"])
def test_a_date_with_one_reading_is_read_alone_or_among_others(locale):
    assert [text for text in APRIL_THIRD if read(Date(), text, locale=locale) != ["2026-04-03"]] == []
    assert set(read(Timestamp(), *APRIL_THIRD, locale=locale)) == {"2026-04-03T00:00:00Z"}


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2026-04-03 9:05", "09:05:00"),
        ("2026-04-03t09:05:07.999999z", "09:05:07"),
        ("2026-04-03T15:30:00+05:30", "10:00:00"),
        ("2026-04-02T23:00:00-0400", "03:00:00"),
        ("2026-04-03 12:00:00 +02", "10:00:00"),
        ("2026-04-03 12:00 UTC+2", "10:00:00"),
        ("20260403T101112Z", "10:11:12"),
        ("Fri, 03 Apr 2026 10:00:00 GMT", "10:00:00"),
        ("April 3, 2026 at 3 pm", "15:00:00"),
        ("3 Apr 2026, 12:30\u202fAM", "00:30:00"),
        ("3 Apr 2026 12:30 p.m.", "12:30:00"),
        ("3 avril 2026 14h30", "14:30:00"),
        ("2026-04-02T24:00:00Z", "00:00:00"),
    ],
)
def test_times_become_utc(text, time):
    assert read(Timestamp(), text) == [f"2026-04-03T{time}Z"]


@pytest.mark.parametrize("field", [Date(), Timestamp()])
@pytest.mark.parametrize(
    ("texts", "reason"),
    [
        (
            ["soon", "2026", "Apr 2026", "2026-04", "10:00", "3 Foo 2026", "2026-04/03", "1775210400"],
            "not a date;",
        ),
        (["2026-04-03 10:00 CST", "2026-04-03 1030", "2026-04-03x", "2026-04-03 10"], "not a date;"),
        (["2026-02-29", "2016-06-31", "0000-00-00", "0999-01-01", "13/13/2026", "03042026"], "that exists"),
        (["2026-04-03T25:00:00Z", "2026-04-03T10:00:60Z", "2026-04-03 13:00 AM"], "time that does not exist"),
        (["2026-04-03T10:00+25:00"], "UTC offset"),
        (["46115", "46115.5"], "spreadsheet's day number"),
        (["26-04-03"], "start or end with its year"),
        (["9999-12-31T19:00:00-05:00"], "outside the years"),
    ],
)
def test_a_bad_date_says_why(field, texts, reason):
    assert [text for text in texts if not refused(*read(field, text), text, reason)] == []


@pytest.mark.parametrize(
    ("texts", "locale", "first"),
    [
        (["03/04/2026", "05/04/2026", "13/04/2026"], None, "2026-04-03"),
        (["3/4/2026", "4/13/2026"], None, "2026-03-04"),
        (["04/04/2026"], None, "2026-04-04"),
        (["03.04.26"], "de-DE", "2026-04-03"),
        (["03-04-99"], "nl", "1999-04-03"),
        (["03/04/2026"], "en-GB", "2026-04-03"),
        (["03/04/2026"], "en-US", "2026-03-04"),
        (["03/04/2026", "13/04/2026", "14/04/2026"], "en-US", "2026-04-03"),
        (["03/04/2026", "13/04/2026", "04/13/2026"], "en-US", "2026-03-04"),
    ],
)
def test_the_column_then_the_locale_settles_the_order(texts, locale, first):
    assert read(Date(), *texts, locale=locale)[0] == first


@pytest.mark.parametrize(
    ("texts", "locale"),
    [
        (["03/04/2026"], None),
        (["03.04.2026", "2026-04-13", "13 Apr 2026"], None),
        (["03/04/2026", "31/02/2026"], None),
        (["03/04/2026"], "ja-JP"),
        (["26/04/03"], "ja-JP"),
        (["03/04/2026", "13/04/2026", "04/13/2026"], None),
        (["03/04/2026", "03/05/2026", "13/04/2026"], "en-US"),
    ],
)
def test_an_open_or_contradicted_order_names_the_locale_parameter(texts, locale):
    assert refused(read(Date(), *texts, locale=locale)[0], texts[0], "locale parameter")


def test_a_date_in_the_other_order_than_its_column_is_refused():
    *good, stray = read(Date(), "13/04/2026", "14/04/2026", "04/13/2026")
    assert good == ["2026-04-13", "2026-04-14"]
    assert refused(stray, "month first")


def test_the_locale_adds_its_month_names():
    assert read(Date(), "3 апреля 2026", locale="ru") == ["2026-04-03"]


def test_a_date_drops_its_time_unless_that_leaves_the_day_open():
    texts = [
        "2026-04-03 23:30",
        "2026-04-03T00:00:00+02:00",
        "2026-04-02T19:00-05:00",
        "2026-04-03T12:00+02:00",
    ]
    assert read(Date(), *texts) == ["2026-04-03"] * 4
    assert refused(*read(Date(), "2026-04-03T23:30-05:00"), "another day in UTC")


def test_a_bare_end_date_lasts_its_whole_day():
    assert read(Timestamp(end_of_day=True), "9999-12-31", "2026-04-03 00:00") == [
        "9999-12-31T23:59:59Z",
        "2026-04-03T00:00:00Z",
    ]


@pytest.mark.parametrize(
    "pattern",
    ["%d/%m/%Y %H:%M:%S", "%-m/%-d/%y %-I:%M:%S %p", "%-d.%-m.%Y %-H:%M:%S", "%a, %d %b %Y %T", "%FT%T.%f"],
)
def test_random_moments_read_back_as_python_writes_them(pattern):
    rng = random.Random(pattern)
    moments = [
        datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(3 * 10**9)) for _ in range(1000)
    ]
    zoned = [moment.astimezone(timezone(timedelta(minutes=15 * rng.randint(-48, 56)))) for moment in moments]
    expected = [f"{moment:%FT%TZ}" for moment in moments]
    assert read(Timestamp(), *(moment.strftime(pattern) for moment in moments)) == expected
    assert read(Timestamp(), *(moment.strftime(f"{pattern} %z") for moment in zoned)) == expected
    assert read(Date(), *(moment.strftime(pattern) for moment in moments)) == [text[:10] for text in expected]


def test_the_marks_that_come_with_a_pasted_date_are_ignored():
    assert read(Date(), "4/\u200e13/\u200e2026", "2026\u201104\u201113") == ["2026-04-13"] * 2


def test_a_time_with_no_offset_is_in_the_given_zone():
    times = {
        "2027-03-01 0:00:00": "2027-02-28T23:00:00Z",
        "2027-07-01": "2027-06-30T22:00:00Z",
        "2090-07-01 12:00": "2090-07-01T10:00:00Z",
        "2027-03-28 02:30": "2027-03-28T01:30:00Z",  # skipped
        "2027-10-31 02:30": "2027-10-31T00:30:00Z",  # repeated
        "2027-07-01T12:00:00Z": "2027-07-01T12:00:00Z",
        "2027-07-01 12:00 +00:00": "2027-07-01T12:00:00Z",
        None: None,
    }
    assert read(Timestamp(), *times, timezone="Europe/Berlin") == list(times.values())
    assert refused(*read(Timestamp(), "soon", timezone="Europe/Berlin"), "is not a date")
    assert read(Date(), "2027-07-01 00:30", timezone="Europe/Berlin") == ["2027-07-01"]


def test_an_end_date_lasts_to_the_end_of_its_local_day():
    # Santiago's clocks go back at midnight, so 4 April 2026 has 23:59:59 twice.
    ends = read(Timestamp(end_of_day=True), "2026-04-04", "9999-12-31", timezone="America/Santiago")
    assert ends == ["2026-04-05T03:59:59Z", "9999-12-31T23:59:59Z"]
