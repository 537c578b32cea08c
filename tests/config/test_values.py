"""Quantities, durations and patterns."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoceros.config.duration import parse_duration_ms
from monoceros.config.patterns import matches
from monoceros.config.quantity import (
    MAX_QUANTITY,
    QuantityError,
    format_yunikorn,
    parse_kubernetes,
    parse_yunikorn,
)


@pytest.mark.parametrize(
    ("value", "milli", "expected"),
    [
        ("1.5Gi", False, 1_610_612_736),
        ("100m", True, 100),
        ("100m", False, 1),
        ("1n", True, 1),
        ("1E", False, 10**18),
        ("1E3", False, 1000),
        ("1e-999999999", False, 1),
        (".5", True, 500),
        (0.1, True, 100),
        (3, True, 3000),
        ("-1.5", False, -2),
        ("9007199254740993", False, 2**53 + 1),
    ],
)
def test_kubernetes_quantities_are_exact_and_round_up(value, milli, expected):
    assert parse_kubernetes(value, milli) == expected


@pytest.mark.parametrize("value", ["", ".", "Gi", "1K", "1 Gi", "8Ei", "1e999999999", "٣", True])
def test_bad_quantities(value):
    with pytest.raises(QuantityError):
        parse_kubernetes(value)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, MAX_QUANTITY), st.sampled_from(["vcore", "memory"]))
def test_a_suggested_spelling_reads_back(amount, resource):
    assert parse_yunikorn(format_yunikorn(amount, resource), resource) == amount


@pytest.mark.parametrize(
    ("text", "expected"), [("0", 0), ("1h30m", 5_400_000), ("-1.5s", -1500), ("1ns", 1)]
)
def test_durations(text, expected):
    assert parse_duration_ms(text) == expected


@pytest.mark.parametrize("text", ["", "30", "1d", "1 s", "s", "9999999h"])
def test_bad_durations(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration_ms(text)


def test_patterns_are_unanchored_and_never_backtrack():
    assert matches("ops", "devops-eu")
    assert not matches("^ops$", "ops\n")
    assert not matches("^(a+)+$", "a" * 10_000 + "!")
    assert not matches("(", "(")
