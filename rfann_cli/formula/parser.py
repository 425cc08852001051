"""Parsing a formula. Operands are read here, and Python's `ast` supplies operator precedence."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise

from rfann_cli.formula.tree import (
    LOGICAL_OPERATORS,
    Call,
    Expression,
    Name,
    Number,
    Text,
    is_condition,
    walk_tree,
)
from rfann_cli.utils.errors import format_suggestion
from rfann_cli.utils.units import parse_quantity

MAX_TOKENS = 300
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_KEYWORD = r"(?:and|or|not)\b|in(?=\s*\[)"
_UNIT = r"(?:%|\N{DEGREE SIGN}C?|[^\W\d]\w*(?:(?:\^|\*\*)-?[0-9](?![0-9.]))?)"
_TOKEN = re.compile(
    rf"(?P<imaginary>{_NUMBER}j\b)"
    rf"|(?P<number>{_NUMBER})(?:\s*(?!{_KEYWORD})(?P<unit>{_UNIT}))?"
    rf"|(?P<operator>{_KEYWORD}|\*\*|[<>=!]=|[-+*/^()<>,\[\]])"
    r"""|(?P<name>[^\W\d]\w*)|(?P<text>"[^"]*"|'[^']*')|\S"""
)
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negate"},
}
_REMEDIES = {"=": "; compare with ==", "&": "; write 'and'", "|": "; write 'or', or abs()"}


def parse_expression(text: str, argument_counts: Mapping[str, int]) -> Expression:
    """Return the tree of `text`, which may call the functions in `argument_counts`.

    Raises ValueError if it is not a formula.
    """
    tokens = list(_TOKEN.finditer(text))
    if len(tokens) > MAX_TOKENS:
        raise ValueError(f"it has over {MAX_TOKENS} tokens; split it into several named formulas")
    # Each operand is replaced by `_<index>`, so that names such as `lambda` are not keywords.
    operands = {f"_{i}": _parse_operand(t) for i, t in enumerate(tokens) if not t["operator"]}
    source = " ".join(token["operator"] or f"_{index}" for index, token in enumerate(tokens))
    try:
        python_tree = ast.parse(source.replace("^", "**"), mode="eval").body
        tree = _TreeConverter(operands, argument_counts).convert(python_tree)
    except SyntaxError as error:
        raise ValueError(
            f"'{text}' is not a formula; check its parentheses, and write products with *"
        ) from error
    _check_operand_types(tree)
    return tree


def _parse_operand(token: re.Match[str]) -> Expression:
    if token["imaginary"]:
        return Number(complex(token[0]))
    if token["name"]:
        return Name(token[0])
    if token["text"]:
        return Text(token[0][1:-1])
    if not token["number"]:
        raise ValueError(f"'{token[0]}' is not allowed in a formula{_REMEDIES.get(token[0], '')}")
    try:
        return Number(parse_quantity(token[0].replace("**", "^"))[0], token["unit"] or "")
    except ValueError as error:
        raise ValueError(f"in '{token[0]}', {error}; write a product with *") from error


class _TreeConverter:
    """Converts a Python syntax tree, and raises SyntaxError for what the language lacks."""

    def __init__(self, operands: Mapping[str, Expression], counts: Mapping[str, int]) -> None:
        self.operands, self.argument_counts = operands, counts

    def convert(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name(placeholder):
                return self.operands[placeholder]
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.convert(operand)
            case ast.UnaryOp(operator, operand):
                return Call(_OPERATORS[type(operator)], (self.convert(operand),))
            case ast.BinOp(left, binary, right):
                return Call(_OPERATORS[type(binary)], (self.convert(left), self.convert(right)))
            case ast.BoolOp(logical, values):
                return _join_operands(_OPERATORS[type(logical)], list(map(self.convert, values)))
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.List([_, *_] as items)]):
                value = self._convert_compared(left)
                any_equal = _join_operands(
                    "or", [Call("==", (value, self.convert(item))) for item in items]
                )
                return any_equal if isinstance(test, ast.In) else Call("not", (any_equal,))
            case ast.Compare(left, tests, others) if all(type(t) in _OPERATORS for t in tests):
                pairs = pairwise(map(self._convert_compared, [left, *others]))
                symbols = (_OPERATORS[type(test)] for test in tests)
                return _join_operands("and", list(map(Call, symbols, pairs, strict=True)))
            case ast.Call(ast.Name(placeholder), arguments, []):
                return self._convert_call(self.operands[placeholder], arguments)
        raise SyntaxError

    def _convert_compared(self, node: ast.expr) -> Expression:
        """Convert an operand that the tree may repeat; nested repeats would grow exponentially."""
        tree = self.convert(node)
        if any(map(is_condition, walk_tree(tree))):
            raise ValueError("a comparison is inside another; join them with 'and' or 'or'")
        return tree

    def _convert_call(self, function: Expression, arguments: Sequence[ast.expr]) -> Call:
        if not isinstance(function, Name):
            raise SyntaxError
        if (name := function.name) not in self.argument_counts:
            suggestion = format_suggestion(name, self.argument_counts)
            raise ValueError(f"unknown function {name}; {suggestion}")
        if len(arguments) != (count := self.argument_counts[name]):
            noun = "argument" if count == 1 else "arguments"
            raise ValueError(f"{name} takes {count} {noun}, not {len(arguments)}")
        return Call(name, tuple(map(self.convert, arguments)))


def _join_operands(operator: str, operands: Sequence[Expression]) -> Expression:
    return reduce(lambda left, right: Call(operator, (left, right)), operands)


def _check_operand_types(tree: Expression) -> None:
    """Require that text is only compared with a name, and that logic joins only conditions."""
    if isinstance(tree, Text):
        raise ValueError(f'text can only be compared with a name, as in metal == "{tree.value}"')
    if not isinstance(tree, Call):
        return
    if tree.function in ("==", "!=") and set(map(type, tree.arguments)) == {Name, Text}:
        return
    if tree.function in LOGICAL_OPERATORS and not all(map(is_condition, tree.arguments)):
        raise ValueError(f"'{tree.function}' applies to comparisons, such as w < 5 um")
    if tree.function == "where" and not is_condition(tree.arguments[0]):
        raise ValueError("the first argument of where must be a comparison, such as w < 5 um")
    for argument in tree.arguments:
        _check_operand_types(argument)
