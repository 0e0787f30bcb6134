"""The dials that a sweep turns, and where it stops on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from qdgan.config import flag
from qdgan.decoding.options import Decoding
from qdgan.errors import InputError, suggest

TEMPERATURE = "temperature"
MOST_POINTS = 200  # on one curve


@dataclass(frozen=True)
class Dial:
    usual: tuple[float, ...]
    higher_is_safer: bool = False
    smooth: bool = True  # whether there are settings between two neighbouring points


# By the name of the option of `generate`. The curves are convex, so straight lines between points further
# apart would invent a gain.
DIALS = {
    TEMPERATURE: Dial(tuple(step / 20 for step in range(10, 27))),
    "top-k": Dial((2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)),
    "top-p": Dial((0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 1)),
    "beams": Dial((1, 2, 3, 4, 6), higher_is_safer=True, smooth=False),
    "accept": Dial((0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1)),
}
FURTHER = [name for name in DIALS if name != TEMPERATURE]

Grids = dict[str, dict[float, Decoding]]  # each dial's positions, the safest first


def grids(curves: Sequence[str], given: Mapping[str, Sequence[float] | None], vocabulary: int) -> Grids:
    """Temperature, the dials named in `curves`, and those with positions in `given`."""
    if isinstance(curves, str):
        raise InputError(f"The curves are one string. Give a list, such as {curves.split(',')}.")
    named = {TEMPERATURE, *map(flag, curves)}
    if unknown := sorted(named - {*DIALS, "all"}):
        raise InputError(f"There is no curve {unknown[0]!r}. {suggest(unknown[0], [*FURTHER, 'all'])}")
    found = {}
    for name, dial in DIALS.items():
        if (positions := given.get(name)) is not None:
            found[name] = _checked(name, positions)
        elif named & {name, "all"}:
            # From the vocabulary's size on, every top-k is the same.
            found[name] = _checked(
                name, [min(p, vocabulary) for p in dial.usual] if name == "top-k" else dial.usual
            )
    return found


def _checked(name: str, positions: Sequence[float]) -> dict[float, Decoding]:
    dial, key = DIALS[name], name.replace("-", "_")
    if isinstance(positions, str | int | float) or not 1 <= len(positions) <= MOST_POINTS:
        example = ",".join(f"{position:g}" for position in dial.usual[2:4])
        raise InputError(f"Give a list of 1 to {MOST_POINTS} values of {name}, such as {example}.")
    checked = {getattr(d, key): d for d in (Decoding.check({key: position}) for position in positions)}
    return dict(sorted(checked.items(), reverse=dial.higher_is_safer))
