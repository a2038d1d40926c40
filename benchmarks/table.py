"""A measured figure beside its target, as a row of a Markdown table."""

from dataclasses import dataclass

HEADER = "| Measure | Corpus | fastgibbs | Against | Result | Target |\n|---|---|--:|--:|--:|--:|"


def _quantity(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    theirs: str
    result: str
    target: str
    is_met: bool

    @classmethod
    def speedup(cls, measure: str, ours: float, theirs: float, unit: str, target: float | None) -> "Row":
        ratio = theirs / ours
        return cls(
            measure,
            _quantity(ours, unit),
            _quantity(theirs, unit),
            f"{ratio:.2f}x",
            f"{target}x" if target else "",
            ratio >= (target or 0),
        )

    @classmethod
    def at_most(cls, measure: str, ours: float, theirs: float, unit: str, target: float) -> "Row":
        ratio = ours / theirs
        return cls(
            measure,
            _quantity(ours, unit),
            _quantity(theirs, unit),
            f"{ratio:.2f}x",
            f"≤ {target}x",
            ratio <= target,
        )

    @classmethod
    def lower(cls, measure: str, ours: float, theirs: float, target: float) -> "Row":
        gain = 1 - ours / theirs
        return cls(
            measure, f"{ours:,.0f}", f"{theirs:,.0f}", f"{gain:.1%} lower", f"{target:.0%}", gain >= target
        )

    @classmethod
    def at_least(cls, measure: str, ours: float, target: float | None, theirs: float | None = None) -> "Row":
        against, wanted = "" if theirs is None else f"{theirs:.3f}", f"{target}" if target else ""
        return cls(
            measure, f"{ours:.3f}", against, f"{ours:.3f}" if target else "", wanted, ours >= (target or 0)
        )

    @classmethod
    def error_rate(cls, measure: str, ours: float, theirs: float, target: float | None = None) -> "Row":
        """Without a target, it is to be lower than theirs."""
        wanted, is_met = (f"≤ {target}", ours <= target) if target else ("lower", ours < theirs)
        return cls(measure, f"{ours:.3f}", f"{theirs:.3f}", f"{ours:.3f}", wanted, is_met)

    def markdown(self, corpus: str) -> str:
        result = self.result if self.is_met else f"**missed: {self.result}**"
        return f"| {self.measure} | {corpus} | {self.ours} | {self.theirs} | {result} | {self.target} |"
