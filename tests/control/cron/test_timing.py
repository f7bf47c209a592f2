import json
import random
import re
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest

from feedmill.control.cron.expressions import parse
from feedmill.control.cron.timing import Timing


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def coming(expression, after, count, zone="UTC"):
    timing = Timing(expression=expression, timezone=zone, anchor=after, since=after)
    return list(islice(timing.ticks(), count))


def test_every_sample_expression_gives_its_times_or_is_refused(samples):
    for case in json.loads((samples / "cron-cases.json").read_text())["cases"]:
        if case.get("invalid"):
            with pytest.raises(ValueError, match=r"\w+ \w+"):
                parse(case["expression"])
        else:
            count = len(case["next"]) + case.get("exhausted", False)
            assert coming(case["expression"], at(case["after"]), count) == list(map(at, case["next"])), case


@pytest.mark.parametrize(
    ("expression", "times"),
    [
        ("cron(0 6 ? * 1 *)", ["2027-05-02 06:00", "2027-05-09 06:00"]),
        (" CRON( 0  6 ? * sat-sun * ) ", ["2027-05-01 06:00", "2027-05-02 06:00", "2027-05-08 06:00"]),
        ("cron(0 6 1W * ? *)", ["2027-05-03 06:00", "2027-06-01 06:00"]),
        ("cron(0 6 LW 7,10 ? *)", ["2027-07-30 06:00", "2027-10-29 06:00"]),
        ("cron(0 6 15,L * ? *)", ["2027-05-15 06:00", "2027-05-31 06:00"]),
        ("cron(0 6 ? * WED#2 *)", ["2027-05-12 06:00", "2027-06-09 06:00"]),
        ("cron(0 6 ? * 2L *)", ["2027-05-31 06:00", "2027-06-28 06:00"]),
        ("cron(50-10/15 1 29 2 ? *)", ["2028-02-29 01:05", "2028-02-29 01:50", "2032-02-29 01:05"]),
        ("rate(36 hours)", ["2027-05-02 12:00", "2027-05-04 00:00"]),
        ("at(2027-06-01T09:30:15)", ["2027-06-01 09:30:15"]),
    ],
)
def test_an_expression_gives_its_times(expression, times):
    assert coming(expression, at("2027-05-01"), len(times)) == list(map(at, times))


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("0 2 * * *", "such as cron"),
        ("cron(0 2 * * *)", "Found 5 fields"),
        ("cron(0 2 * * * *)", "Write [?] for either"),
        ("cron(0 24 * * ? *)", "'24' is no hour; write 0-23"),
        ("cron(0 2 ? * 0 *)", "write 1-7 or SUN-SAT"),
        ("cron(*/0 2 * * ? *)", "'0' is no step"),
        ("cron(0 2 * * ? 2030-2028)", "backwards"),
        ("rate(2 day)", r"Write rate\(2 days\)"),
        ("rate(9999999 days)", "limit"),
        ("at(2027-02-30T00:00:00)", "Write a time as"),
    ],
)
def test_a_bad_expression_says_what_would_be_right(expression, said):
    with pytest.raises(ValueError, match=said):
        parse(expression)


@pytest.mark.parametrize(
    "zone", ["Europe/Paris", "America/New_York", "America/Santiago", "Australia/Lord_Howe"]
)
@pytest.mark.parametrize("clock", ["0 0", "30 1", "15 2", "30 23"])
def test_a_daily_run_fires_once_on_every_day_of_a_year_in_which_clocks_change(zone, clock):
    timing = Timing(expression=f"cron({clock} * * ? *)", timezone=zone, anchor=at("2027-01-01"))
    days = [one.astimezone(timing.zone).date() for one in timing.between(at("2027-01-01"), at("2028-01-01"))]
    assert {later - day for day, later in pairwise(days)} == {timedelta(days=1)}


@pytest.mark.parametrize("day", ["2027-03-27", "2027-10-30"])
def test_a_run_in_every_hour_keeps_its_pace_while_clocks_change(day):
    times = coming("cron(0/30 * * * ? *)", at(day), 100, "Europe/Paris")
    assert {later - one for one, later in pairwise(times)} == {timedelta(minutes=30)}


def test_of_missed_ticks_only_the_latest_is_due():
    made = at("2020-01-01")
    minutely = Timing(expression="cron(* * * * ? *)", anchor=made, since=made)
    assert minutely.due(None, at("2027-05-01 10:00:30")) == at("2027-05-01 10:00")
    assert minutely.due(at("2027-05-01 10:00"), at("2027-05-01 10:00:30")) == at("2027-05-01 10:01")
    once = Timing(expression="at(2021-01-01T00:00:00)", anchor=made, since=made)
    assert once.due(None, at("2027-05-01")) == at("2021-01-01")
    assert once.due(at("2021-01-01"), at("2027-05-01")) is None


def test_any_text_gives_rising_times_or_a_refusal():
    chance, after, parsed = random.Random(3), at("2027-05-01"), 0
    text = "* * * ? 0 1 2 5 12 30 31 60 L W LW L-30 31W 6L 2#5 FEB mon 2199 , - / # ( ) ٣ \0 99999999999"
    words = text.split(" ")

    def word():
        return "".join(chance.choices(words, k=chance.choice([1, 1, 1, 2, 3])))

    for _ in range(3000):
        fields = chance.choice(["0 2 30 2 ? *", "* * ? * * *", "5 1 L * ? 2199"]).split()
        for _ in range(chance.randint(1, 2)):
            fields[chance.randrange(6)] = word()
        text = chance.choice([f"cron({' '.join(fields)})", f"rate({word()} days)", f"at({word()})"])
        try:
            parse(text)
        except ValueError as error:
            assert re.search("[Ww]rite|limit|alone|backwards|whole number", str(error)), text
            continue
        parsed += 1
        times = coming(text, after, 3, "America/Santiago")
        assert all(one < later for one, later in pairwise([after, *times])), text
    assert parsed > 100
