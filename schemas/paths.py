"""How a feed says where a value is: by a plain dotted path, or by a JMESPath expression."""

import re
from typing import Annotated, Any, TypeAlias

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator

_OPERATORS = re.compile(r"""[][(){}|&*!=<>'"`]""")
_FUNCTIONS = {*Functions.FUNCTION_TABLE, "split", "parse_json"}


def is_plain(path: str) -> bool:
    """Whether it is only keys between dots. They may be such as `user-id` or `@timestamp`."""
    return not _OPERATORS.search(path)


def steps_of(path: str) -> list[str | int]:
    """A plain path's keys. After the first, a number picks from a list."""
    first, *rest = path.split(".")
    return [first, *(int(step) if step.isdecimal() else step for step in rest)]


def check_path(path: str) -> str:
    if not is_plain(path):
        try:
            _check_functions(jmespath.compile(path).parsed)
        except JMESPathError:
            raise ValueError(
                f"{path} is not valid JMESPath; in an expression, pick from a list with [0], "
                'and put a key such as "user-id" in double quotes'
            ) from None
    return path


def _check_functions(node: Any) -> None:
    """JMESPath itself would find a misspelt function only at each message."""
    if isinstance(node, dict):
        if node["type"] == "function_expression" and node["value"] not in _FUNCTIONS:
            raise ValueError(f"JMESPath has no function {node['value']}()")
        for child in node["children"]:
            _check_functions(child)


ValuePath: TypeAlias = Annotated[str, AfterValidator(check_path)]
