"""R's self-starting curves and drc's dose-response curves, written out as arithmetic."""

from collections.abc import Callable, Container
from dataclasses import replace
from typing import NamedTuple

from nbselect._utils.errors import NbselectError
from nbselect.formula.functions.arguments import matched
from nbselect.formula.syntax import Call, Name, Node, is_call, parse, walk


class Convention(NamedTuple):
    """Which of two forms of a curve is meant: that in which `margin` is positive.

    The forms are equivalent for LL4, but for W14 the other form is W24.
    """

    margin: str
    pivot: str
    """The parameter that tells the forms apart. Each of its levels has a form of its own."""
    needs: tuple[str, ...]
    """The arguments that must be parameters. If one is fixed, the user has chosen the form."""


class NamedCurve(NamedTuple):
    formals: str
    """The predictor, then any other columns, then the parameters."""
    mean: str
    convention: Convention | None = None
    takes_negatives: bool = True
    columns: int = 1


def _dose_response(share: str) -> NamedCurve:
    """At a dose of 0 the log is -inf, which gives the curve's limit there."""
    mean = "{c} + ({d} - {c}) * " + share.format("{b} * (log({dose}) - log({e}))")
    convention = Convention("{d} - {c}", "b", ("b", "c", "d"))
    return NamedCurve("dose b c d e", mean, convention, takes_negatives=False)


CURVES = {
    "SSlogis": NamedCurve(
        "input Asym xmid scal", "{Asym} / (1 + exp(({xmid} - {input}) / {scal}))"
    ),
    "SSfpl": NamedCurve(
        "input A B xmid scal",
        "{A} + ({B} - {A}) / (1 + exp(({xmid} - {input}) / {scal}))",
        Convention("{scal}", "scal", ("A", "B", "scal")),
    ),
    "SSmicmen": NamedCurve("input Vm K", "{Vm} * {input} / ({K} + {input})"),
    "SSasymp": NamedCurve(
        "input Asym R0 lrc", "{Asym} + ({R0} - {Asym}) * exp(-exp({lrc}) * {input})"
    ),
    "SSasympOff": NamedCurve(
        "input Asym lrc c0", "{Asym} * -expm1(-exp({lrc}) * ({input} - {c0}))"
    ),
    "SSasympOrig": NamedCurve("input Asym lrc", "{Asym} * -expm1(-exp({lrc}) * {input})"),
    "SSgompertz": NamedCurve(
        "x Asym b2 b3", "{Asym} * exp(-{b2} * {b3}^{x})", Convention("{b3}", "b3", ("b3",))
    ),
    "SSweibull": NamedCurve(
        "x Asym Drop lrc pwr",
        "{Asym} - {Drop} * exp(-exp({lrc} + {pwr} * log({x})))",
        Convention("{pwr}", "pwr", ("pwr",)),
        takes_negatives=False,
    ),
    "SSbiexp": NamedCurve(
        "input A1 lrc1 A2 lrc2",
        "{A1} * exp(-exp({lrc1}) * {input}) + {A2} * exp(-exp({lrc2}) * {input})",
        Convention("{lrc1} - {lrc2}", "lrc1", ("A1", "lrc1", "A2", "lrc2")),
    ),
    "SSfol": NamedCurve(
        "Dose input lKe lKa lCl",
        "{Dose} * exp({lKe} + {lKa} - {lCl}) * (exp(-exp({lKe}) * {input}) "
        "- exp(-exp({lKa}) * {input})) / (exp({lKa}) - exp({lKe}))",
        Convention("{lKa} - {lKe}", "lKa", ("lKe", "lKa")),
        columns=2,
    ),
    "LL4": _dose_response("(1 / (1 + exp({})))"),
    "W14": _dose_response("exp(-exp({}))"),
    "W24": _dose_response("-expm1(-exp({}))"),
}


class Use(NamedTuple):
    """One call of a named curve."""

    call: Call
    curve: NamedCurve
    arguments: dict[str, Node]

    @classmethod
    def of(cls, call: Call) -> "Use":
        curve = CURVES[call.function]
        formals = curve.formals.split()
        advice = f"Write {call.function}({', '.join(formals)})."
        try:
            given, _ = matched(formals, call.arguments, dict(call.keywords))
        except NbselectError as error:
            raise NbselectError(f"Cannot read {call.text}: {error} {advice}") from None
        if len(given) < len(formals):
            raise NbselectError(f"{call.text} has too few arguments. {advice}")
        return cls(call, curve, {formal: given[formal] for formal in formals})

    @property
    def parameters(self) -> list[str]:
        """The arguments that are a name, with or without an index."""
        names = map(_bare_name, list(self.arguments.values())[self.curve.columns :])
        return [name for name in names if name]

    @property
    def predictor(self) -> Node:
        return next(iter(self.arguments.values()))

    def filled(self, template: str) -> Node:
        texts = {formal: f"({node.text})" for formal, node in self.arguments.items()}
        return _ungrouped(parse(f"({template.format(**texts)})"))

    def convention(self, parameters: Container[str]) -> tuple[Node, str | None] | None:
        """The margin and the pivot's name, unless a fixed argument settles the form."""
        rule = self.curve.convention
        if rule is None:
            return None
        for formal in rule.needs:
            parts = walk(self.arguments[formal])
            if not any(isinstance(part, Name) and part.name in parameters for part in parts):
                return None
        return self.filled(rule.margin), _bare_name(self.arguments[rule.pivot])


def uses(node: Node, is_own: Callable[[Call], object]) -> list[Use]:
    """`is_own` says whether a function of the user's has taken the name."""
    calls = (part for part in walk(node) if isinstance(part, Call))
    return [Use.of(call) for call in calls if call.function in CURVES and not is_own(call)]


def written_out(node: Node, is_own: Callable[[Call], object]) -> Node:
    """The same expression, with arithmetic in place of each named curve. It keeps its `text`."""
    if not (isinstance(node, Call) and uses(node, is_own)):
        return node
    if node.function in CURVES and not is_own(node):
        use = Use.of(node)
        return replace(written_out(use.filled(use.curve.mean), is_own), text=node.text)
    arguments = tuple(written_out(part, is_own) for part in node.arguments)
    keywords = tuple((name, written_out(part, is_own)) for name, part in node.keywords)
    return replace(node, arguments=arguments, keywords=keywords)


def _ungrouped(node: Node) -> Node:
    """Once the tree is built, brackets only cost time."""
    if not isinstance(node, Call):
        return node
    if node.function == "(":
        return _ungrouped(node.arguments[0])
    if node.function == "[" or node.function in CURVES:
        return node
    return replace(node, arguments=tuple(map(_ungrouped, node.arguments)))


def _bare_name(node: Node) -> str | None:
    if isinstance(node, Call) and is_call(node, "["):
        node = node.arguments[0]
    return node.name if isinstance(node, Name) else None
