"""The default method."""

from dataclasses import dataclass

from crowdlab.aggregate.hmm_crowd import HMMCrowd


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(HMMCrowd):
    name = "auto"
