"""Linear forms, against plain lists of coefficients."""

from random import Random

import pytest

from crasp.base.linear import collected, format_sum, primitive, weighted


def form(coefficients):
    return tuple((variable, k) for variable, k in enumerate(coefficients) if k)


def coefficients(random):
    return [random.choice([0, 0, 1, -1, 2, -2, 3, 6, -9]) for _ in range(4)]


def test_a_weighted_sum_adds_coefficients():
    random = Random(0)
    for _ in range(500):
        parts = [(coefficients(random), random.randint(-2, 2)) for _ in range(random.randint(0, 4))]
        total = [sum(row[variable] * factor for row, factor in parts) for variable in range(4)]
        assert weighted(*((form(row), factor) for row, factor in parts)) == form(total)


def test_collected_terms_keep_the_order_of_first_mention():
    parts = [([("z", 1), ("gone", 2), ("z", 1)], 3), ([("a", 5), ("gone", 6)], -1)]
    assert collected(parts) == [("z", 6), ("a", -5)]


def test_a_primitive_form_is_in_lowest_terms_and_starts_positive():
    random = Random(0)
    assert primitive(()) == ((), 1)
    for _ in range(500):
        scale = random.choice([1, -1, 4, -15, 10**30])
        given = [scale * k for k in [*coefficients(random), random.choice([1, -2, 6])]]
        lowest, factor = primitive(form(given))
        assert tuple((variable, k * factor) for variable, k in lowest) == form(given)
        assert lowest[0][1] > 0
        assert all(any(k % divisor for _, k in lowest) for divisor in range(2, 10))


def test_a_printed_sum_has_the_forms_value():
    random = Random(0)
    for _ in range(500):
        values = {name: random.randint(-99, 99) for name in "abcd"}
        terms = [("abcd"[variable], k) for variable, k in form(coefficients(random))]
        constant = random.randint(-2, 2)
        expected = sum(values[name] * k for name, k in terms) + constant
        assert eval(format_sum(terms, constant), values) == expected


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (([],), "0"),
        (([], -3), "-3"),
        (([("a", -1)],), "-a"),
        (([("b", -2), ("a", 1)], 1), "a - 2 * b + 1"),
        (([("a", 3)], -1, "·"), "3·a - 1"),
    ],
)
def test_how_a_sum_is_written(arguments, text):
    assert format_sum(*arguments) == text
