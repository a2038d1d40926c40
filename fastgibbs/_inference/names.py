"""The names that `inference` takes, and what each kind of method can do."""

from dataclasses import dataclass

from fastgibbs._checks import check_choice
from fastgibbs._training.schedule import PRIOR_UPDATES

POINT_ESTIMATES = ("em", "viterbi", "stochastic_em", "online")


@dataclass(frozen=True)
class Inferences:
    """One model's."""

    exact_samplers: tuple[str, ...] = ("collapsed", "uncollapsed")

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.exact_samplers, *POINT_ESTIMATES, "variational")

    def is_sampler(self, inference: str) -> bool:
        return inference in (*self.exact_samplers, "stochastic_em")

    def keeps_assignments(self, inference: str) -> bool:
        return self.is_sampler(inference) or inference == "viterbi"

    def check_prior_update(self, inference: str, prior_update: object) -> None:
        check_choice("prior_update", prior_update, ("auto", *PRIOR_UPDATES))
        if prior_update == "sample" and inference not in self.exact_samplers:
            raise ValueError(
                f"prior_update='sample' needs an exact sampler: {self._listed()}. "
                f"With inference={inference!r}, use 'optimize' or 'fixed'."
            )

    def check_samples_posterior(self, inference: str, job: str = "sample_posterior") -> None:
        if inference not in self.exact_samplers:
            raise ValueError(
                f"{job} needs a model fitted by one of {self._listed()}; "
                f"inference={inference!r} does not sample the posterior."
            )

    def _listed(self) -> str:
        return ", ".join(map(repr, self.exact_samplers))


def check_online(inference: str, fitted_by: str | None) -> None:
    if inference != "online" or fitted_by not in (None, "online"):
        raise ValueError("partial_fit needs a model with inference='online', unfitted or fitted that way.")
