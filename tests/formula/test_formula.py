import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.formula import ComplexNode, Formula
from rfann_cli.graph import Graph, concat

LABELS = {"metal": ["M5", "M6"], "shield": ["none", "M5"]}


def evaluate_formula(text, **numbers):
    """Evaluate `text` as a graph whose inputs are the real and imaginary parts of `numbers`."""

    def build_output(x):
        variables = {
            name: ComplexNode(
                x[2 * index], x[2 * index + 1] if isinstance(number, complex) else 0.0
            )
            for index, (name, number) in enumerate(numbers.items())
        }
        return concat(Formula.parse(text).encode_text(LABELS).build_nodes(variables).to_nodes())

    parts = np.array(list(numbers.values()), complex).view(float)
    return complex(*Graph.trace(build_output, len(parts)).evaluate(parts[:, None])[:, 0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2 + 2^-1", -8.5),
        ("2^x^2", 512),
        ("(-x)**3", -27),
        ("12/x/2 - 1 - 1", 0),
        ("x^0.5 * x^-2", 3**-1.5),
        ("1.e1 + .5E+1*x + 7", 32),
        ("log10(x*1e3) - ln(x)/ln(10)", 3),
        ("lambda * is", 10),
        ("2 GHz * 1.5nH + 50% + 4 um^2 / (1 \N{MICRO SIGN}m)**2", 7.5),
        ("1 < x <= 3 and not x in [1, 2]", 1),
        ("x * 0.1 <= 0.3 and x * 0.1 == 0.3", 1),
        ("x < 3 or zero < 0 or zero != 0", 0),
        ("metal == 'M5' and M6 != metal and metal == shield", 1),
        ("where(metal not in [M6], min(x, 1), 7) + max(x, 1e9 * zero)", 4),
        ("db(10j) + deg(-x) + deg(-j * x) + deg(x)", 110),
        ("abs(x + 4j) + re(j*j) + im(conj(x*j))", 1),
        ("c0 * sqrt(mu0*eps0) + cos(pi)\n + x", 3),
        ("atan(x) + asinh(x) + softplus(x)", np.arctan(3) + np.arcsinh(3) + np.log1p(np.exp(3))),
    ],
)
def test_formula_evaluates_to_expected_value(text, expected):
    variables = {"x": 3, "lambda": 2, "is": 5, "zero": 0, "metal": 0, "shield": 1}
    assert evaluate_formula(text, **variables) == pytest.approx(expected, abs=1e-8)
    array_value = Formula.parse(text).encode_text(LABELS).evaluate(variables)
    assert complex(array_value) == pytest.approx(expected, abs=1e-8)


@given(st.integers(-2, 2), st.integers(-2, 2), st.sampled_from(["<", "<=", ">", ">=", "==", "!="]))
def test_margin_is_not_negative_where_condition_holds(a, b, symbol):
    expected = {"<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b, "==": a == b, "!=": a != b}
    formula, variables = Formula.parse_condition(f"a {symbol} b"), {"a": a * 1e-15, "b": b * 1e-15}
    assert (formula.compute_margin(variables) >= 0) == expected[symbol]
    assert formula.evaluate(variables) == expected[symbol]
    assert evaluate_formula(formula.text, **variables) == pytest.approx(float(expected[symbol]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("pi * d**2 / 4", "m^2"), ("L / d", "H/m"), ("db(z) + 1", "dB"), ("L * d", ""), ("d / d", "")],
)
def test_infer_unit(text, expected):
    assert Formula.parse(text).infer_unit({"d": "m", "L": "H"}) == expected


def test_check_units_refuses_comparison_with_another_unit():
    with pytest.raises(ValueError, match="freq is in Hz, not in um"):
        Formula.parse("1 GHz < freq < 5 um").check_units({"freq": "Hz"})
    with pytest.raises(ValueError, match="w has no unit, so um cannot be converted"):
        Formula.parse("w > 5 um").check_units({"w": ""})


@pytest.mark.parametrize("name", ["sqrt", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"])
@given(st.floats(-1.2, 1.2), st.floats(0.01, 1.2), st.sampled_from([-1, 1]))
def test_complex_functions_match_cmath(name, real, imaginary, sign):
    z = complex(real, sign * imaginary)
    assert evaluate_formula(f"{name}(z) / z^2", z=z) == pytest.approx(
        getattr(cmath, name)(z) / z**2
    )
    assert evaluate_formula(f"{name}(x)", x=imaginary) == pytest.approx(
        getattr(cmath, name)(imaginary)
    )


def test_sqrt_of_negative_complex_value_is_positive_imaginary():
    assert evaluate_formula("sqrt(z)", z=complex(-4, 0)) == pytest.approx(2j)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("__import__('os')", "unknown function"),
        ("x.real", r"'\.'"),
        ("eval(x)", "unknown function eval"),
        ("sqr(x)", "sqr.*'sqrt'"),
        ("2 x", "'2 x'"),
        ("x(*x)", "unknown function"),
        ("exp(*x)", "not a formula"),
        ("exp()", "exp takes 1 argument, not 0"),
        ("x = 1", "compare with =="),
        ("x and x < 1", "applies to comparisons"),
        ("x + 'M5'", "text can only be compared"),
        ("x == 'M5'", "holds numbers"),
        ("metal == 'M7'", "metal is never 'M7'"),
        ("metal > 1", "metal holds text"),
        ("2 s + x", "s after a number may be a unit or a variable"),
        ("j * x < 1", "needs real values"),
        ("()", "not a formula"),
        ("", "not a formula"),
        ("y", "unknown name y"),
        ("log(j*x)", "log.*real"),
        ("(j*x)^0.5", "integer exponent"),
        ("(" * 100_000, "300"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_formula_raises_value_error(text, pattern):
    with pytest.raises(ValueError, match=pattern):
        evaluate_formula(text, x=1, s=1, metal=0)


@given(
    st.lists(
        st.sampled_from([*"x9j0+-*/^().<,[]m", " in ", " or ", "exp(", "1e999", " "]), max_size=12
    )
)
def test_random_text_evaluates_or_raises_value_error(tokens):
    try:
        with np.errstate(all="ignore"):
            outcome = evaluate_formula("".join(tokens), x=2)
    except ValueError as error:
        outcome = str(error)
    assert isinstance(outcome, complex | str)


def test_maximum_nesting_and_overflowing_powers_terminate():
    assert evaluate_formula("-" * 298 + "x", x=2) == 2
    with np.errstate(all="ignore"):
        assert not cmath.isfinite(evaluate_formula("x * 9^9^9^9", x=1))
