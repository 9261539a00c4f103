"""Read a drift as mathematics. Text is parsed into a syntax tree, and is never run."""

import ast
import difflib
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy

type Operation = Callable[..., sympy.Expr]
type SymbolResolver = Callable[[str], sympy.Symbol]
type Tokens = dict[str, re.Match[str]]  # names and numbers, by their placeholders

FUNCTIONS: dict[str, Operation] = {
    name: getattr(sympy, name)
    for name in (
        *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh"),
        *("exp", "log", "sqrt", "erf", "sign"),
    )
} | {"abs": sympy.Abs, "min": sympy.Min, "max": sympy.Max}
ALIASES = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arcsinh": "asinh"}
ALIASES |= {"Abs": "abs", "Min": "min", "Max": "max"}

# These limits are far above any practical drift, and bound the time that SymPy and Numba take.
MAX_DIMENSION = 10
MAX_CHARACTERS = 5000  # in one component
MAX_TOKENS = 400  # names, numbers and operators in one component
MAX_NESTING = 5  # functions and powers inside one another
MAX_EXPONENT = 100
MAX_TERMS = 200  # in the argument of a function or a power, were it multiplied out
MAX_EXACT_INTEGER = 1000  # larger integers become floats, whose powers take constant time
MAX_QUOTED_CHARACTERS = 80  # of a drift in an error message

TOKEN_PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d²³][^\W²³]*)|\*\*|\S"
)
OPERATORS = {operator: operator for operator in ("+", "-", "*", "/", "**", "(", ")", ",")}
OPERATORS |= {"^": "**", "²": "**2", "³": "**3", "−": "-", "–": "-", "×": "*", "·": "*"}


class ParsedDrift(NamedTuple):
    """A drift's components and their real symbols."""

    expressions: tuple[sympy.Expr, ...]
    states: tuple[sympy.Symbol, ...]
    parameters: tuple[sympy.Symbol, ...]  # in order of appearance in text, by name otherwise


def parse_drift(
    drift: str | sympy.Expr | Sequence[str | sympy.Expr],
) -> ParsedDrift:
    """Turn a drift b(y), or a list with a component for each dimension, into SymPy expressions.

    The state is ``y``, or ``y1``, ``y2``, ... in several dimensions. ``pi`` is the constant, ``^``
    is a power, and every other name that is not in `FUNCTIONS` is a parameter. A ValueError
    reports a drift that is not a real function of the state, or is beyond this module's limits.
    """
    components = list(drift) if isinstance(drift, list | tuple | sympy.MatrixBase) else [drift]
    d = len(components)
    if not 1 <= d <= MAX_DIMENSION:
        raise ValueError(f"A drift has 1 to {MAX_DIMENSION} components, not {d}.")
    names = ["y"] if d == 1 else [f"y{i + 1}" for i in range(d)]
    symbols = {name: sympy.Symbol(name, real=True) for name in names}
    states = tuple(symbols.values())

    def resolve_symbol(name: str) -> sympy.Symbol:
        name = "y" if (name, d) == ("y1", 1) else name
        if name not in symbols:
            _validate_parameter_name(name, names)
        return symbols.setdefault(name, sympy.Symbol(name, real=True))

    expressions = tuple(_parse_component(component, resolve_symbol) for component in components)
    used = set().union(*(expression.free_symbols for expression in expressions))
    if used.isdisjoint(states):
        raise ValueError(
            f"The drift does not depend on the state, which is called {', '.join(names)}."
        )
    parameters = tuple(s for s in symbols.values() if s in used and s not in states)
    return ParsedDrift(expressions, states, parameters)


def _validate_parameter_name(name: str, states: list[str]) -> None:
    """Refuse a name that is reserved, or that is likely to be a mistake."""
    if ALIASES.get(name, name) in FUNCTIONS:
        raise ValueError(f"{name!r} is a function, so write {name}({states[0]})")
    # In one dimension y0 is a natural name for a level; in several it is a miscounted state.
    if re.fullmatch(r"y\d*", name) and (name, states) != ("y0", ["y"]):
        raise ValueError(
            f"there is no {name!r} in dimension {len(states)}, where the state is "
            f"{', '.join(states)}; give one expression for each dimension"
        )
    if name == "t":
        raise ValueError("the drift cannot depend on time 't'; if t is a parameter, rename it")
    if re.fullmatch(r"hurst|sigma(\d{2,4})?", name):
        raise ValueError(f"{name!r} is reserved for the noise; give the parameter another name")


def _parse_component(source: object, resolve_symbol: SymbolResolver) -> sympy.Expr:
    """Parse one component, and quote its text in any error."""
    if isinstance(source, int | float):
        source = repr(source) if math.isfinite(source) else sympy.nan
    if not isinstance(source, str | sympy.Expr):
        raise ValueError(f"A drift is text or a SymPy expression, not a {type(source).__name__}.")
    subject = "the drift"
    try:
        if isinstance(source, sympy.Expr):
            return _rebuild_expression(source, resolve_symbol)
        ellipsis = "..." if len(source) > MAX_QUOTED_CHARACTERS else ""
        subject += f" {source[:MAX_QUOTED_CHARACTERS] + ellipsis!r}"
        return _parse_text(source, resolve_symbol)
    except ValueError as error:
        raise ValueError(f"Cannot use {subject}: {error}.") from None


def _rebuild_expression(source: sympy.Expr, resolve_symbol: SymbolResolver) -> sympy.Expr:
    """Rebuild an expression on real symbols, under the same checks as text."""
    for count, _ in enumerate(sympy.preorder_traversal(source)):
        if count > MAX_TOKENS:
            raise ValueError(f"it is too long, with over {MAX_TOKENS} names, numbers and operators")
    for name in sorted(str(s) for s in source.free_symbols):
        resolve_symbol(name)

    def build_node(node: sympy.Expr) -> sympy.Expr:
        if node.is_Symbol:
            return resolve_symbol(str(node))
        if node.is_Atom:
            return _normalize_constants(node)
        if node.func not in (sympy.Add, sympy.Mul, sympy.Pow, *FUNCTIONS.values()):
            raise ValueError(
                f"{node.func.__name__} is not among the functions {', '.join(FUNCTIONS)}"
            )
        return _apply_operation(node.func, *map(build_node, node.args))

    return build_node(source)


def _parse_text(text: str, resolve_symbol: SymbolResolver) -> sympy.Expr:
    """Translate the syntax tree of `text` node by node."""
    tree, tokens = _build_syntax_tree(text)

    def build_node(node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Name(key) if tokens[key].lastgroup == "number":
                value = float(tokens[key][0])
                return _normalize_constants(
                    sympy.Integer(value) if value.is_integer() else sympy.Float(value)
                )
            case ast.Name(key):
                return sympy.pi if tokens[key][0] in ("pi", "π") else resolve_symbol(tokens[key][0])
            case ast.Constant(superscript):
                return sympy.Integer(superscript)
            case ast.UnaryOp(sign, operand):
                return -build_node(operand) if isinstance(sign, ast.USub) else build_node(operand)
            case ast.BinOp(ast.Name(key), ast.Pow(), power) if tokens[key][0] == "e":
                exponent = build_node(power)
                if not exponent.is_number:
                    raise ValueError("'e' would be a parameter; write exp(...) for the exponential")
                return _apply_operation(sympy.Pow, resolve_symbol("e"), exponent)
            case ast.BinOp(left, ast.Add(), right):
                return _apply_operation(sympy.Add, build_node(left), build_node(right))
            case ast.BinOp(left, ast.Sub(), right):
                return _apply_operation(sympy.Add, build_node(left), -build_node(right))
            case ast.BinOp(left, ast.Mult(), right):
                return _apply_operation(sympy.Mul, build_node(left), build_node(right))
            case ast.BinOp(left, ast.Div(), right):
                return _apply_operation(sympy.Mul, build_node(left), 1 / build_node(right))
            case ast.BinOp(left, ast.Pow(), right):
                return _apply_operation(sympy.Pow, build_node(left), build_node(right))
            case ast.Call(ast.Name(key), arguments, []):
                name = ALIASES.get(tokens[key][0], tokens[key][0])
                if name not in FUNCTIONS:
                    raise _build_unknown_function_error(name)
                count = 2 if name in ("min", "max") else 1
                if len(arguments) != count:
                    raise ValueError(f"{name} takes {count} argument(s), not {len(arguments)}")
                return _apply_operation(FUNCTIONS[name], *map(build_node, arguments))
        raise ValueError("it is not one formula; give a list for several dimensions")

    return build_node(tree)


def _build_syntax_tree(text: str) -> tuple[ast.expr, Tokens]:
    """Parse with a placeholder for every name and number, so that `lambda` is no keyword."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is too long, with over {MAX_CHARACTERS} characters")
    code = ""
    tokens: Tokens = {}
    locations: list[str] = []  # for each character of `code`, the token that it came from
    follows_operand = False
    for count, token in enumerate(TOKEN_PATTERN.finditer(text)):
        location = f"{token[0][:20]!r} at character {token.start() + 1}"
        if count >= MAX_TOKENS:
            raise ValueError(f"it is too long, with over {MAX_TOKENS} names, numbers and operators")
        if token.lastgroup == "number" or token[0].isidentifier():
            fragment = f"_{count}"
            tokens[fragment] = token
        elif not (fragment := OPERATORS.get(token[0], "")):
            raise ValueError(f"{location} has no meaning in a formula")
        previous = tokens.get(f"_{count - 1}")
        is_call = fragment == "(" and previous is not None and previous.lastgroup == "name"
        if follows_operand and fragment[0] in "_(" and not is_call:
            raise ValueError(f"an operator such as * is missing before {location}")
        follows_operand = fragment[-1] in ")0123456789"
        code += fragment + " "
        locations += [location] * (len(fragment) + 1)
    try:
        return ast.parse(code, mode="eval").body, tokens
    except SyntaxError as error:
        if "nested" in error.msg:
            raise ValueError("its brackets are nested too deeply") from None
        if error.offset is None or not 0 < error.offset <= len(locations):
            raise ValueError("it ends too soon" if code else "it is empty") from None
        cause = "is never closed" if "never closed" in error.msg else "is unexpected"
        raise ValueError(f"{locations[error.offset - 1]} {cause}") from None


def _build_unknown_function_error(name: str) -> ValueError:
    """Return an error that suggests the closest known name."""
    nearest = difflib.get_close_matches(name.lower(), [*FUNCTIONS, "ln"], n=1)
    advice = f"did you mean {nearest[0]}?" if nearest else f"for a product, write {name}*(...)."
    return ValueError(f"unknown function {name!r}; {advice} The choices are {', '.join(FUNCTIONS)}")


def _apply_operation(operation: Operation, *arguments: sympy.Expr) -> sympy.Expr:
    """Apply `operation`, unless SymPy's automatic simplification could take very long."""
    if operation not in (sympy.Add, sympy.Mul):
        if max(map(_measure_nesting, arguments)) >= MAX_NESTING:
            raise ValueError(f"functions and powers are nested more than {MAX_NESTING} deep")
        if max(map(_count_terms, arguments)) > MAX_TERMS:
            raise ValueError(f"an argument is too large: multiplied out, over {MAX_TERMS} terms")
    if operation is sympy.Pow:
        base, exponent = arguments
        _validate_exponent(exponent)
        if base.is_number and base <= 0 and not exponent.is_number:
            raise ValueError(f"a variable power of {base} is not real")
    if operation in (sympy.Abs, sympy.sign) and not arguments[0].is_extended_real:
        # SymPy would allow for a complex log(y) or 1/y, and give derivatives that it cannot print.
        sign = 2 * sympy.Heaviside(arguments[0]) - 1
        return _normalize_constants(sign if operation is sympy.sign else sign * arguments[0])
    return _normalize_constants(operation(*arguments))


def _normalize_constants(expression: sympy.Expr) -> sympy.Expr:
    """Refuse constants that no float can hold, and turn large exact ones into floats."""
    for part in sympy.preorder_traversal(expression):
        if part.is_Pow:
            _validate_exponent(part.exp)
        if part.is_number:
            value = part.evalf()
            if not (value.is_Number and math.isfinite(value)):
                raise ValueError("a constant in it is complex, infinite or too large")
    large = [r for r in expression.atoms(sympy.Rational) if max(abs(r.p), r.q) > MAX_EXACT_INTEGER]
    return expression.xreplace({r: sympy.Float(float(r)) for r in large})


def _validate_exponent(exponent: sympy.Expr) -> None:
    """Refuse a constant exponent above `MAX_EXPONENT` in magnitude."""
    if exponent.is_number and abs(exponent) > MAX_EXPONENT:
        raise ValueError(f"an exponent is too large: the limit is {MAX_EXPONENT}")


def _measure_nesting(expression: sympy.Expr) -> int:
    """Return the depth to which functions and powers are nested."""
    depth = max(map(_measure_nesting, expression.args), default=0)
    if expression.is_Atom or expression.is_Add or expression.is_Mul:
        return depth
    return depth + 1


def _count_terms(expression: sympy.Expr) -> int:
    """Return the number of terms that the expression would have if it were expanded."""
    counts = [_count_terms(argument) for argument in expression.args]
    if expression.is_Pow and expression.exp.is_number:
        power = math.ceil(abs(expression.exp))
        return math.comb(counts[0] + power - 1, power)
    return sum(counts) if expression.is_Add else math.prod(counts)
