"""JMESPath expressions as plain functions.

The library walks an expression's tree anew for each message. Here the usual kinds of node become
closures once, and the library's interpreter runs any other kind.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias

import jmespath
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from upstander.scoring.feeds.documents import load_json

Finder: TypeAlias = Callable[[Any], Any]

_EMPTY: tuple[object, ...] = ("", [], {})


class _OurFunctions(Functions):  # type: ignore[misc]
    @signature({"types": ["string", "null"]}, {"types": ["string"]})  # type: ignore[untyped-decorator]
    def _func_split(self, text: str | None, separator: str) -> list[str] | None:
        return None if text is None else text.split(separator)

    @signature({"types": []})  # type: ignore[untyped-decorator]
    def _func_parse_json(self, value: Any) -> Any:
        return load_json(value) if isinstance(value, str) else value


_FUNCTIONS = _OurFunctions()
OPTIONS = Options(custom_functions=_FUNCTIONS)
_INTERPRETER = TreeInterpreter(OPTIONS)


def compile_expression(expression: str) -> Finder:
    """A function that gives, or raises, what `jmespath.search` would."""
    return _compile(jmespath.compile(expression).parsed)


def _compile(node: dict[str, Any]) -> Finder:
    own = node.get("value")
    children = [_compile(child) for child in node["children"] if isinstance(child, dict)]
    match node["type"], own, children:
        case "field", _, _:
            return lambda value: value.get(own) if isinstance(value, dict) else None
        case "literal", _, _:
            return lambda _: own
        case "subexpression" | "index_expression" | "pipe", _, _:
            return reduce(_chained, children)
        case "or_expression", _, [left, right]:
            return lambda value: right(value) if _is_false(found := left(value)) else found
        case "and_expression", _, [left, right]:
            return lambda value: found if _is_false(found := left(value)) else right(value)
        case "not_expression", _, [operand]:
            return lambda value: _is_false(operand(value))
        case "comparator", "eq" | "ne", [left, _] if type(text := _literal(node)) is str:
            return lambda value: (left(value) == text) is (own == "eq")
        case "multi_select_list", _, _:
            return lambda value: None if value is None else [one(value) for one in children]
        case "function_expression", _, _:
            return lambda value: _FUNCTIONS.call_function(own, [one(value) for one in children])
    return partial(_INTERPRETER.visit, node)


def _chained(first: Finder, second: Finder) -> Finder:
    return lambda value: second(first(value))


def _is_false(value: Any) -> bool:
    """As in Python, except that 0 is true."""
    return value is None or value is False or (not value and value in _EMPTY)


def _literal(comparison: dict[str, Any]) -> Any:
    """The value on the right of a comparison, if it is written there."""
    right = comparison["children"][1]
    return right["value"] if right["type"] == "literal" else None
