import json
import random

from crowdlab import Consensus, Corpus, Judgment, Link, Span, Unit
from crowdlab.aggregate.links import LinkModel, nearest
from crowdlab.aggregate.votes import SimpleVote

SPANS = tuple(Span(6 * i, 6 * i + 5, "DRUG" if i < 3 else "DOSE") for i in range(8))
TEXT = "word. " * 8


def crowd(skills, per_unit, units=150):
    """Each worker gives a dose its right drug with their skill's chance, or else guesses."""
    rng = random.Random(0)

    def links(heads):
        return tuple(Link("has", head, dose) for dose, head in heads.items() if head is not None)

    def judge(worker, truth):
        guess = [0, 1, 2, None, None]
        heads = {d: h if rng.random() < skills[worker] else rng.choice(guess) for d, h in truth}
        return Judgment(f"w{worker}", SPANS, links(heads))

    def unit(number):
        truth = {dose: rng.choice([0, 1, 2, None]) for dose in range(3, 8)}
        judged = (judge(w, truth.items()) for w in rng.sample(range(len(skills)), per_unit))
        return Unit(str(number), TEXT, tuple(judged), Judgment("gold", SPANS, links(truth)))

    return Corpus(map(unit, range(units)))


def f1(consensus):
    pairs = [(set(unit.gold.linked()), set(answer.linked())) for unit, answer in consensus]
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def attach(corpus, spans=SPANS):
    bare = corpus.without_gold()
    return LinkModel().fit(bare).attach(Consensus(corpus, [spans] * len(corpus)))


def test_it_finds_the_reliable_minority_without_gold():
    corpus = crowd([0.95] * 3 + [0] * 4, per_unit=5)
    assert f1(attach(corpus)) > 0.95 > 0.85 > f1(SimpleVote().fit_predict(corpus))


def test_it_matches_the_vote_when_workers_are_alike():
    corpus = crowd([0.6] * 8, per_unit=5)
    assert f1(attach(corpus)) > f1(SimpleVote().fit_predict(corpus)) - 0.01


def test_a_lone_annotator_keeps_every_link():
    corpus = crowd([0.5], per_unit=1, units=5)
    for unit, answer in attach(corpus):
        assert set(answer.linked()) == set(unit.judgments[0].linked())


def test_ends_may_differ_a_little_and_a_missed_end_is_no_vote():
    drug, dose = SPANS[0], SPANS[3]
    ragged = (Span(18, 21, "DOSE"), Span(0, 11, "DRUG"))
    elsewhere = (Link("has", 0, 1),)
    judgments = (
        Judgment("a", ragged, (Link("has", 1, 0),)),
        *(Judgment(worker, (drug, SPANS[7]), elsewhere) for worker in "bcd"),
    )
    ((_, answer),) = attach(Corpus([Unit("u", TEXT, judgments)]), (drug, dose))
    assert answer.linked() == [("has", drug, dose)]


def test_workers_who_were_never_asked_to_link_have_no_vote():
    judgments = (Judgment("a", SPANS, (Link("has", 0, 3),)), *(Judgment(w, SPANS) for w in "bcd"))
    assert attach(Corpus([Unit("u", TEXT, judgments)])).links == [(Link("has", 0, 3),)]


def test_nearest_prefers_overlap_and_is_strict_across_labels():
    anchors = [Span(0, 20, "DRUG"), Span(0, 4, "DRUG"), Span(30, 40, "DOSE")]
    assert nearest(Span(0, 5, "DRUG"), anchors) == 1
    assert nearest(Span(30, 38, "DRUG"), anchors) == 2
    assert nearest(Span(12, 16, "DOSE"), anchors) is None
    assert nearest(Span(5, 9, "X"), [Span(0, 14, "X", ((0, 4), (10, 14)))]) is None


def test_state_survives_json_and_input_order_does_not_matter():
    corpus = crowd([0.9, 0.8, 0.3, 0.6], per_unit=3, units=20)
    model = LinkModel().fit(corpus)
    restored = LinkModel.restore(json.loads(json.dumps(model.state())))
    turned = Corpus(Unit(u.id, u.text, u.judgments[::-1]) for u in corpus)
    assert LinkModel().fit(turned).state() == model.state()
    spans = [SPANS] * len(corpus)
    first, second = (m.attach(Consensus(corpus, spans)).links for m in (model, restored))
    assert [k.confidence for each in first for k in each] == [
        k.confidence for each in second for k in each
    ]
    assert any(first)


def test_a_fit_without_links_still_links_a_later_batch():
    model = LinkModel().fit(Corpus([Unit("u", TEXT, (Judgment("a", SPANS),))]))
    batch = crowd([1.0, 1.0], per_unit=2, units=3)
    assert f1(model.attach(Consensus(batch, [SPANS] * 3))) == 1


def test_no_end_survives():
    assert attach(crowd([1.0], per_unit=1, units=2), ()).links == [(), ()]
