"""One answer, worker quality and a tagger from several people's span annotations.

Public names load on first use, so that importing crowdlab costs neither Numba, torch nor widgets.
"""

import lazy_loader

from crowdlab.core.errors import needs_extra

__version__ = "0.1.0"

_load, __dir__, _names = lazy_loader.attach(
    __name__,
    submod_attrs={
        "aggregate.audit": ["audit", "estimate"],
        "aggregate.auto": ["Auto"],
        "aggregate.base": ["Aggregator", "aggregator"],
        "aggregate.bsc_seq": ["BSCSeq"],
        "aggregate.crf_ma": ["CRFMA"],
        "aggregate.dawid_skene": ["DawidSkene"],
        "aggregate.ds_hmm": ["DSHMM"],
        "aggregate.encoder": ["Encoder"],
        "aggregate.hmm_crowd": ["HMMCrowd"],
        "aggregate.id_hmm": ["IDHMM"],
        "aggregate.mace": ["MACE"],
        "aggregate.majority": ["Majority"],
        "aggregate.streaming": ["aggregate_shards"],
        "aggregate.tuning": ["tune"],
        "aggregate.votes": ["ExperienceVote", "SimpleVote", "TrustVote"],
        "collect.models.annotation": ["annotate"],
        "core.consensus": ["Consensus"],
        "core.corpus": ["Corpus"],
        "core.errors": ["CrowdlabError", "InputError"],
        "core.questions": ["answers"],
        "core.records": ["Check", "Judgment", "Link", "Span", "Unit"],
        "io": ["write"],
        "io.reading": ["read"],
        "io.shards": ["ShardedCorpus"],
        "metrics": ["evaluate"],
        "taggers.base": ["Tagger", "tagger"],
        "taggers.crf": ["CRF", "CRFMATagger"],
        "taggers.encoder": ["EncoderTagger"],
        "taggers.lstm": ["LSTM", "LSTMCrowd", "LSTMCrowdCat"],
        "taggers.transformer": ["TransformersTagger"],
        "workers.approval": ["approve"],
        "workers.assessment": ["assess"],
        "workspace.publish": ["release"],
    },
)
__getattr__ = needs_extra("encoder")(_load)
__all__ = [name for name in _names if not name.startswith(("LSTM", "Encoder"))]  # these need torch
