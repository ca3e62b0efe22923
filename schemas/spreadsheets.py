"""Text that a spreadsheet will open."""


def never_a_formula(text: str) -> str:
    """
    >>> never_a_formula("=1+1"), never_a_formula("1+1")
    ("'=1+1", '1+1')
    """
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
