import pytest
import sympy

from fsdelib.models.drift_parser import parse_drift

y, y1, y2, a, b = sympy.symbols("y y1 y2 a b", real=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a*y - b*y**3", -a * y - b * y**3),
        ("-a*y^3 + 1", -a * y**3 + 1),
        ("-y^2^3", -(y**8)),
        ("−a·y³ + b×y²", -a * y**3 + b * y**2),
        (" y/2 +\n 1e-1 ", y / 2 + 0.1),
        ("sin(pi*y) - ln(y)", sympy.sin(sympy.pi * y) - sympy.log(y)),
        ("max(y, 0) - abs(y)", sympy.Max(y, 0) - abs(y)),
        ("-y1", -y),
    ],
)
def test_parse_drift_translates_text(text, expected):
    assert parse_drift(text)[:2] == ((expected,), (y,))


def test_parameters_keep_their_names_and_order():
    names = ["lambda", "beta", "gamma", "S", "E", "N", "I", "ξ", "ϕ", "None", "y0", "_0"]
    parameters = parse_drift(" + ".join(f"{name}*y" for name in names))[2]
    assert parameters == tuple(sympy.Symbol(name, real=True) for name in names)


def test_parse_drift_accepts_a_list_of_components():
    assert parse_drift(["b*y2", "-a*y1"]) == ((b * y2, -a * y1), (y1, y2), (b, a))
    rows = [" + ".join(f"a{i}_{j}*y{j}" for j in range(1, 11)) for i in range(10)]
    assert len(parse_drift(rows)[2]) == 100


def test_parse_drift_replaces_sympy_symbols_by_real_ones():
    plain_y, plain_a, plain_b = sympy.symbols("y a b")
    drift = plain_b * sympy.sqrt(plain_y) - sympy.E * plain_a
    assert parse_drift(drift) == ((b * sympy.sqrt(y) - sympy.E * a,), (y,), (a, b))


@pytest.mark.parametrize(
    ("drift", "cause"),
    [
        ("", "empty"),
        ("-a*y +", "ends too soon"),
        ("-a*(y", r"'\(' at character 4 is never closed"),
        ("-a*/y", "'/' at character 4"),
        ("-2y", "missing before 'y' at character 3"),
        ("sine(y)", "did you mean sin"),
        ("a(y - 1)", r"write a\*\("),
        ("exp*y", "is a function"),
        ("sin(y, a)", "takes 1"),
        ("e^y", "exp"),
        ("y2", "no 'y2' in dimension 1"),
        (["y1", "y3"], "no 'y3' in dimension 2"),
        (["y", "y2"], "no 'y' in dimension 2"),
        ("y1, y", "list"),
        ("-xi*x", "called y"),
        ("-y*t", "time"),
        ("-sigma*y", "reserved"),
        (["sigma21*y1", "y2"], "reserved"),
        ("-hurst*y", "reserved"),
        ("y/0", "infinite"),
        ("(-2)^y", "not real"),
        ("0^y", "not real"),
        ("y*sqrt(-1)", "complex"),
        (sympy.I * y, "complex"),
        (sympy.Function("f")(y), "f is not among"),
        (lambda y: -y, "text or a SymPy"),
        (["y1"] * 11, "1 to 10"),
        ("__import__('os').getcwd()", "no meaning"),
        ("y.real", "no meaning"),
        ("[y for y in a]", "no meaning"),
        ("print(y)", "unknown function"),
    ],
)
def test_parse_drift_errors_name_the_cause(drift, cause):
    with pytest.raises(ValueError, match=cause):
        parse_drift(drift)


@pytest.mark.parametrize(
    "drift",
    [
        "y*9**9**9**9",
        "y*exp(exp(exp(exp(9))))",
        "exp(y + 1e9*log(2))",
        "(((2*y)^99)^99)^99",
        "tanh((log(y) + a + b + c)^50)",
        "sin(" * 50 + "y" + ")" * 50,
        "(" * 300 + "y" + ")" * 300,
        "y+" * 10**6 + "y",
        y**10**9,
    ],
    ids=lambda drift: str(drift)[:20],
)
def test_parse_drift_refuses_expressions_beyond_the_limits(drift):
    with pytest.raises(ValueError, match=r"too large|too long|nested"):
        parse_drift(drift)
