"""How a job is set up."""

from dataclasses import dataclass, field

from crowdlab.collect.quality import Rules
from crowdlab.core.errors import InputError


@dataclass(frozen=True)
class Settings:
    judgments: int = 5  # for each task
    gold_share: float = 0.2  # of the units, and of the tasks that each annotator gets
    empty_share: float | None = None  # of the units with gold; None leaves them all in
    min_tokens: int = 50
    training_units: int = 10  # of which `rules.training` must be right
    lease_minutes: float = 30  # after which an unanswered task returns to the queue
    seed: int | None = None  # None draws a secret one: the seed tells where the gold falls
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        limits = {
            "judgments": (self.judgments >= 1, "1 or more"),
            "gold_share": (0 <= self.gold_share <= 0.5, "a share from 0 to 0.5"),
            "empty_share": (0 <= (self.empty_share or 0) < 1, "a share from 0 to below 1"),
            "min_tokens": (self.min_tokens >= 1, "1 or more"),
            "training_units": (
                self.training_units >= self.rules.training,
                f"at least the {self.rules.training} that must be right",
            ),
            "lease_minutes": (self.lease_minutes > 0, "more than 0"),
        }
        for name, (within, cure) in limits.items():
            if not within:
                raise InputError(f"{name} is {getattr(self, name)}. Give {cure}.")
