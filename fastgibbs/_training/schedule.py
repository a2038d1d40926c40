"""What happens in each iteration. The first fit fixes it, so a resumed run equals an unbroken one."""

import hashlib
import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fastgibbs._checks import check_choice, check_flag, check_integer, integer_or_auto, is_auto, is_integer

MAX_BLOCKS = 1024
MAX_SEED = 2**128 - 1
COLDEST, HOTTEST = 1e-3, 1e3
PRIOR_UPDATES = ("optimize", "sample", "fixed")

# The objective and the priors each take a pass over the tables, a fraction of a sweep's work.
RECORD_EVERY = 10
TUNE_EVERY = 10

_WHERE_ABSENT: dict[str, Any] = {"temperature": 1.0, "prior_update": "fixed", "n_init": 1}
_WHERE_ABSENT |= dict.fromkeys(["burn_in", "thin", "n_blocks"], "auto")


@dataclass(frozen=True)
class Step:
    """One iteration of one chain."""

    seed: int
    restart: int
    iteration: int
    temperature: float = 1.0
    inflation: float = 0.0  # 1 where the priors are fully inflated, 0 where they are themselves

    def key(self, purpose: str, block: int = 0) -> int:
        """Names a random stream by what it is for, so no draw depends on what ran before it."""
        name = f"{self.seed} {self.restart} {self.iteration} {purpose} {block}"
        return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), "little")


@dataclass(frozen=True)
class Schedule:
    """Iterations count from 1; iteration 0 is the random start."""

    seed: int
    n_init: int
    n_blocks: int
    burn_in: int
    thin: int
    inflate_until: int
    temperature: tuple[float, float]
    prior_update: str
    is_sampler: bool = True  # or else an optimiser, which averages nothing and can converge
    starts_online: bool = False  # whether a topic sampler starts from online EM, and not at random
    keeps_first: bool = False  # whether a chain keeps the first state that it averages

    def __post_init__(self) -> None:
        check_integer("random_state", self.seed, 0, MAX_SEED)
        check_integer("n_init", self.n_init, 1)
        check_integer("n_blocks", self.n_blocks, 1, MAX_BLOCKS)
        check_integer("burn_in", self.burn_in, 0)
        check_integer("thin", self.thin, 1)
        check_integer("inflate_until", self.inflate_until, 0, self.burn_in)
        check_choice("prior_update", self.prior_update, PRIOR_UPDATES)
        check_flag("is_sampler", self.is_sampler)
        check_flag("starts_online", self.starts_online)
        check_flag("keeps_first", self.keeps_first)
        if self.temperature != _read_temperature(self.temperature):
            raise ValueError("temperature must be a pair.")

    @property
    def is_tempered(self) -> bool:
        return self.temperature != (1, 1)

    @property
    def is_search(self) -> bool:
        """Whether it cools below 1, to find the mode."""
        return self.temperature[1] < min(self.temperature[0], 1)

    def after_burn_in(self, iteration: int) -> "Schedule":
        """Plain sampling from `iteration` on, even where burn-in had not ended or had ended cold."""
        return replace(self, burn_in=min(self.burn_in, iteration), inflate_until=0, temperature=(1.0, 1.0))

    def step(self, restart: int, iteration: int) -> Step:
        start, end = self.temperature
        remaining = _remaining(iteration, self.burn_in)
        temperature = end * (start / end) ** remaining
        return Step(self.seed, restart, iteration, temperature, _remaining(iteration, self.inflate_until))

    def tunes(self, iteration: int) -> bool:
        """Counts drawn under inflated priors say little about the true ones, so tuning waits."""
        if self.prior_update == "fixed" or iteration <= self.inflate_until:
            return False
        if iteration > self.burn_in:
            return self.prior_update == "sample" and (iteration - self.burn_in) % TUNE_EVERY == 0
        # A short burn-in tunes more often, so that the priors still get ten updates or so.
        interval = min(max(round((self.burn_in - self.inflate_until) / 10), 1), TUNE_EVERY)
        return (self.burn_in - iteration) % interval == 0

    def averages(self, iteration: int) -> bool:
        return self.is_sampler and iteration > self.burn_in and (iteration - self.burn_in) % self.thin == 0

    def records(self, iteration: int) -> bool:
        return not self.is_sampler or iteration == 1 or iteration % RECORD_EVERY == 0

    def overruled(self, wanted: "Schedule", params: dict[str, Any]) -> list[str]:
        """The parameters that ask outright for another schedule than this one."""
        names = ("n_init", "n_blocks", "burn_in", "thin", "temperature", "prior_update")
        given = [name for name in names if not is_auto(params.get(name, "auto"))]
        changed = [name for name in given if getattr(self, name) != getattr(wanted, name)]
        if is_integer(params["random_state"]) and self.seed != wanted.seed:
            changed.append("random_state")
        inflates = params.get("inflate_priors", "auto")
        wanted_sweeps = _inflated_sweeps(self.burn_in, self.prior_update) * bool(inflates and self.is_sampler)
        if not is_auto(inflates) and self.inflate_until != wanted_sweeps:
            changed.append("inflate_priors")
        return changed


def auto_thin(n_tokens: int, n_cells: int) -> int:
    """Averaging touches every cell of the tables; this keeps it a small part of the time."""
    return min(math.ceil(6 * n_cells / max(n_tokens, 100_000)), 10)


def plan(
    params: dict[str, Any], auto_blocks: int, auto_thin: int, is_sampler: bool, burn_in_share: float
) -> Schedule:
    """The schedule that an estimator's parameters ask for, with the model's choices for "auto"."""
    params = _WHERE_ABSENT | params
    max_iter = check_integer("max_iter", params["max_iter"], 1)
    start, end = _read_temperature(params["temperature"])
    prior_update = check_choice("prior_update", params["prior_update"], PRIOR_UPDATES)
    if end < min(start, 1):
        auto_burn_in = max_iter - 1  # a search for the mode has no use for an average
    else:
        needs_burn_in = is_sampler or start != end or prior_update != "fixed" or params.get("anneals")
        auto_burn_in = int(max_iter * burn_in_share + 1e-9) if needs_burn_in else 0
    burn_in = integer_or_auto("burn_in", params["burn_in"], auto_burn_in, 0)
    if starts_online := params.get("starts_online", False):  # averaging is then most of what the sweeps add
        auto_thin = min(math.ceil(auto_thin / 2.5), max((max_iter - burn_in) // 10, 1))
    inflates = params.get("inflate_priors", False)
    inflates = prior_update != "fixed" if is_auto(inflates) else inflates
    check_flag("inflate_priors", inflates, "'auto'")
    return Schedule(
        seed=read_seed(params["random_state"]),
        n_init=check_integer("n_init", params["n_init"], 1),
        n_blocks=integer_or_auto("n_blocks", params["n_blocks"], auto_blocks, 1, MAX_BLOCKS),
        burn_in=burn_in,
        thin=integer_or_auto("thin", params["thin"], auto_thin, 1),
        inflate_until=_inflated_sweeps(burn_in, prior_update) if inflates else 0,
        temperature=(start, end),
        prior_update=prior_update,
        is_sampler=is_sampler,
        starts_online=starts_online,
    )


def _inflated_sweeps(burn_in: int, prior_update: str) -> int:
    """Priors that are learnt need the rest of burn-in for that; fixed ones only need the chain to settle."""
    return burn_in * 9 // 10 if prior_update == "fixed" else burn_in // 2


def _remaining(iteration: int, last: int) -> float:
    """Falls evenly from 1 at the first iteration to 0 just after the last."""
    return max(last + 1 - iteration, 0) / last if last else 0.0


def _read_temperature(temperature: Any) -> tuple[float, float]:
    is_pair = isinstance(temperature, tuple | list) or np.ndim(temperature) == 1
    pair = tuple(temperature) if is_pair else (temperature, temperature)
    if len(pair) != 2 or not all(isinstance(t, Real) and COLDEST <= float(t) <= HOTTEST for t in pair):
        raise ValueError(
            f"temperature must be a number from {COLDEST:g} to {HOTTEST:g}, or a pair (start, end) of "
            f"them; got {temperature!r}."
        )
    return float(pair[0]), float(pair[1])


def read_seed(random_state: Any) -> int:
    if is_integer(random_state) and 0 <= random_state <= MAX_SEED:
        return int(random_state)
    if random_state is None:
        return int.from_bytes(np.random.bytes(8), "little")  # noqa: NPY002 - so np.random.seed reaches it
    if not isinstance(random_state, np.random.RandomState | np.random.Generator):
        raise ValueError(
            "random_state must be an integer from 0 to 2**128 - 1, a RandomState, a Generator or None; "
            f"got {random_state!r}."
        )
    return int.from_bytes(random_state.bytes(8), "little")
