"""Every number of `auto` that was chosen on data and is not one of its settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # Roles
    borrowed: int = 10  # spans or tokens of the crowd's, with which each worker's rates start
    surplus: float = 0.4  # the share of all tokens that a flooding worker marks beyond the others
    poor: float = 1 / 3  # of the best skill, and of perfect steadiness
    steady: float = 0.75  # a rule marks its phrases again at least so often
    apart: float = 0.45  # rules mark at most this share of what other sources mark

    # The chain
    most_labels: int = 12  # that it tells apart; its cost grows with their square
    smoothed_tags: int = 9  # more tags share so many tags' smoothing, which would drown the counts
    word_weights: tuple[float, ...] = (0.5, 0.9, 0.5, 0.2)  # word, initial, lower case, word before
    plain_vote: tuple[float, float] = (3.5, 1.5)  # a vote's log odds for its label and its tag
    word_prior: float = 0.3
    document_prior: float = 4.0

    # Scores
    worth_proposing: float = 0.1  # the chain's probability of a span that no worker marked
    tempering: float = 0.4  # of its log odds, which count shared errors many times over
    head_start: int = 1000  # the spans that its structure alone is worth
    enough_spans: int = 2000  # with these, the chain weighs as much as the vote
    best_voters: int = 4  # fewer cannot tell which of them erred, and more need no help
    firm_edges: float = 0.8  # with less agreement on edges it merges spans, and weighs less
    read_share: float = 0.75  # its least share of a confidence, with an encoder's full reading

    # Learning
    deviation: float = 0.7  # of the prior on a feature's weight, in log odds
    slope_deviation: float = 0.25  # the same for the weight of the log odds themselves
    doubt: float = 0.02  # no vote makes a span certain
    enough_checks: int = 50  # so many checked candidates count half as much as very many

    # Selection
    quorum: float = 0.4  # the vote keeps what this share of the workers marked
    margin: float = 0.1  # how far past the quorum a score must be to overrule the vote
    scattered_edges: float = 0.45  # with less agreement on edges, the quorum falls

    # Long spans, on whose edges nobody agrees. These rules set in gradually between two lengths.
    phrase_tokens: tuple[int, int] = (3, 6)
    words_credit: float = 0.5  # the share of a score that is for the words, and not the edges
    chain_in_words: float = 0.35
    phrase_quorum: float = 0.275


CONSTANTS = Constants()
