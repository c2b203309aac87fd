"""Write values and calls as Python."""


def call_text(function: str, *arguments: object, **keywords: object) -> str:
    """Python for a call, leaving out keywords that are None or empty."""
    named = (f"{name}={value!r}" for name, value in keywords.items() if value not in (None, {}, []))
    return f"{function}({', '.join([*map(repr, arguments), *named])})"
