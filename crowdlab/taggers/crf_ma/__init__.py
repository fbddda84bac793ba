"""CRF with multiple annotators (Rodrigues, Pereira and Ribeiro 2014), reconstructed.

In each passage one worker is right and the others are noise. The E-step weighs each judgment by
its worker's reliability times its CRF probability. The M-step refits the CRF on the weighted
judgments, and sets each worker's reliability to their F1 against the CRF's best tags.

A CRF finds a judgment likelier the less it marks, so EM drifts towards the lazy workers. Against
that, reliability starts from Dawid-Skene's consensus and is raised to the power `sharpness`.
"""

from crowdlab.taggers.crf_ma.aggregator import CRFMA
from crowdlab.taggers.crf_ma.tagger import CRFMATagger

__all__ = ["CRFMA", "CRFMATagger"]
