"""Every compiled function, in one file so that Numba's cache cannot go stale.

The kernels are serial and release the GIL: threads run them on separate shards. They check no
bounds. Shapes use T tokens, S states, P vote patterns, F text features a token and V table rows.
`transitions` is (S + 1, S), its last row the start of a unit; its rows need not sum to 1.
`states` and `columns` are anything of length S and F: see `states_of`. While `auto` fits, most
tokens are held at one tag, so the loops skip states that have no probability.

Users wait for the first compilation, and a NumPy function or an assignment to a slice can take
seconds of it. So the kernels are plain loops, and their callers allocate what must start at zero.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

Array = np.ndarray
Triple = tuple[float, float, float]

# No state is ever ruled out by evidence alone, so some valid path always keeps a probability.
LOG_FLOOR = -230.0
_TINY = 1e-300
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def states_of(table: Array) -> Any:
    """A tuple's length is known to the compiler, which then unrolls the loops over one label's
    three states and runs them three times as fast. Longer loops gain too little to compile for."""
    return (0, 0, 0) if table.shape[1] == 3 else np.zeros(table.shape[1])


def columns_of(features: Array, table: Array) -> Any:
    """The same for a token's text features, where the states of `table` are unrolled."""
    return (0,) * features.shape[1] if table.shape[1] == 3 else np.zeros(features.shape[1])


# Packing


@kernel
def hash_tokens(codes: Array, ranges: Array, fold: Array) -> Array:
    """A 64-bit FNV-1a hash of each range of `fold[codes]`."""
    hashes = np.empty(len(ranges), np.uint64)
    for token in range(len(ranges)):
        value = np.uint64(0xCBF29CE484222325)
        for position in range(ranges[token, 0], ranges[token, 1]):
            value = (value ^ np.uint64(fold[codes[position]])) * np.uint64(0x100000001B3)
        hashes[token] = value
    return hashes


@kernel
def hash_votes(cells: Array, vote_bounds: Array, first_token: Array, hashes: Array) -> None:
    """Add to each token's hash a scrambled copy of every cell that was voted on it."""
    for judgment in range(len(first_token)):
        shift = first_token[judgment] - vote_bounds[judgment]
        for vote in range(vote_bounds[judgment], vote_bounds[judgment + 1]):
            value = np.uint64(cells[vote] + 1) * np.uint64(0x9E3779B97F4A7C15)
            value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            hashes[vote + shift] += value ^ (value >> np.uint64(31))


@kernel
def mark_passed_words(
    tags: Array,
    bounds: Array,
    first_token: Array,
    reader: Array,
    order: Array,
    words: Array,
    passed_by: Array,
    contexts: Array,
) -> None:
    """Turn a vote's context from 0 to 1 if its reader gave O to that word when they last met it.

    `order` lists the judgments reader by reader, each reader's in reading order. `passed_by` has
    a -1 for each word.
    """
    for judgment in order:
        shift, who = first_token[judgment] - bounds[judgment], reader[judgment]
        for vote in range(np.uint64(bounds[judgment]), np.uint64(bounds[judgment + 1])):
            word = words[np.uint64(np.int64(vote) + shift)]
            contexts[vote] = max(contexts[vote], passed_by[word] == who)
            passed_by[word] = -1 if tags[vote] else who


# Evidence and counts


@kernel
def pattern_likelihoods(
    cell_bounds: Array, cells: Array, table: Array, log_prior: Array, crowd: float
) -> tuple[Array, Array]:
    """Each pattern's (P, S) share of exp(log_prior + its rows of `table`), and the (P,) log sums.

    More than `crowd` rows are scaled to weigh as that many. A row of zeros is no vote.
    """
    shares = np.empty((len(cell_bounds) - 1, table.shape[1]))
    log_sums = np.empty(len(shares))
    for pattern in range(len(shares)):
        votes = cells[cell_bounds[pattern] : cell_bounds[pattern + 1]]
        weight, top, total = 1.0, -np.inf, 0.0
        if len(votes) > crowd:
            heard = 0
            for cell in votes:
                heard += table[cell, 0] != 0
            weight = crowd / max(heard, crowd)
        for state in range(shares.shape[1]):
            score = 0.0
            for cell in votes:
                score += table[cell, state]
            shares[pattern, state] = log_prior[state] + weight * score
            top = max(top, shares[pattern, state])
        for state in range(shares.shape[1]):
            shares[pattern, state] = np.exp(max(shares[pattern, state] - top, LOG_FLOOR))
            total += shares[pattern, state]
        for state in range(shares.shape[1]):
            shares[pattern, state] /= total
        log_sums[pattern] = top + np.log(total)
    return shares, log_sums


@kernel
def count_cells(cell_bounds: Array, cells: Array, pattern_counts: Array, counts: Array) -> None:
    """Add each pattern's expected states to the `counts` of every cell in it."""
    for pattern in range(len(pattern_counts)):
        for entry in range(cell_bounds[pattern], cell_bounds[pattern + 1]):
            for state in range(counts.shape[1]):
                counts[cells[entry], state] += pattern_counts[pattern, state]


@kernel
def token_likelihoods(
    states: Any,
    columns: Any,
    patterns: Array,
    by_pattern: Array,
    features: Array,
    by_feature: Array,
) -> Array:
    """(T, S): the likelihood of each token's vote pattern times those of its text features."""
    likelihoods = np.empty((len(patterns), len(states)))
    for token in range(len(patterns)):
        for state in range(len(states)):
            likelihood = by_pattern[patterns[token], state]
            if likelihood > 0:
                for column in range(len(columns)):
                    likelihood *= by_feature[features[token, column], state]
            likelihoods[token, state] = likelihood
    return likelihoods


@kernel
def count_tokens(
    states: Any,
    columns: Any,
    bounds: Array,
    patterns: Array,
    by_pattern: Array,
    features: Array,
    by_feature: Array,
    reading: Array,
    transitions: Array,
    pattern_counts: Array,
    feature_counts: Array,
    pairs: Array,
) -> None:
    """The E-step of a chain: add up the expected states of each pattern and of each text feature,
    and the expected transitions. `reading` is (T, S) further likelihoods, or empty.

    It takes a unit at a time, whose working arrays fit the first-level cache.
    """
    block = np.empty(2, np.int64)
    for unit in range(len(bounds) - 1):
        low, high = bounds[unit], bounds[unit + 1]
        block[0], block[1] = 0, high - low
        votes, words = patterns[low:high], features[low:high]
        likelihoods = token_likelihoods(states, columns, votes, by_pattern, words, by_feature)
        for token in range(high - low if len(reading) else 0):
            for state in range(len(states)):
                likelihoods[token, state] *= reading[low + token, state]
        filtered, _ = forward(states, likelihoods, block, transitions)
        posteriors = backward(states, filtered, block, transitions, pairs)
        for token in range(high - low):
            for state in range(len(states)):
                posterior = posteriors[token, state]
                if posterior > 0:
                    pattern_counts[votes[token], state] += posterior
                    for column in range(len(columns)):
                        feature_counts[words[token, column], state] += posterior


@kernel
def count_three_states(
    columns: Any,
    bounds: Array,
    patterns: Array,
    by_pattern: Array,
    features: Array,
    by_feature: Array,
    transitions: Array,
    pattern_counts: Array,
    feature_counts: Array,
    pairs: Array,
) -> None:
    """`count_tokens` for one label, with no reading. Each token waits for the one before, so it is
    twice as fast on triples, which stay in registers, as on rows in memory."""
    steps = _row(transitions, 0), _row(transitions, 1), _row(transitions, 2)
    steps_back = _row(transitions.T, 0), _row(transitions.T, 1), _row(transitions.T, 2)
    outer = np.zeros((3, 3))
    for unit in range(len(bounds) - 1):
        low, size = bounds[unit], bounds[unit + 1] - bounds[unit]
        filtered, reach = np.empty((size, 3)), _row(transitions, 3)
        for place in range(size):
            token = np.uint64(low + place)
            here = _row(by_pattern, patterns[token])
            for column in range(len(columns)):
                here = _times(here, _row(by_feature, features[token, column]))
            here = _times(here, reach)
            total = here[0] + here[1] + here[2]
            if place == size - 1 or not 1e-20 < total < 1e20:
                here = here[0] / total, here[1] / total, here[2] / total
            filtered[place, 0], filtered[place, 1], filtered[place, 2] = here
            reach = _mix(here, steps)
        if size == 0:
            continue
        posterior = here
        for place in range(size - 1, -1, -1):
            token = np.uint64(low + place)
            _add(pattern_counts, patterns[token], posterior)
            for column in range(len(columns)):
                _add(feature_counts, features[token, column], posterior)
            if place > 0:
                before = _row(filtered, np.uint64(place - 1))
                o, b, i = _mix(before, steps)
                ratios = _times(posterior, (1 / (o + _TINY), 1 / (b + _TINY), 1 / (i + _TINY)))
                for previous in range(3):
                    share = before[previous]
                    _add(outer, previous, _times((share, share, share), ratios))
                posterior = _times(before, _mix(ratios, steps_back))
        _add(pairs, 3, posterior)
    for previous in range(3):
        _add(pairs, previous, _times(_row(outer, previous), steps[previous]))


@kernel
def _row(table: Array, row: Any) -> Triple:
    return table[row, 0], table[row, 1], table[row, 2]


@kernel
def _add(table: Array, row: Any, values: Triple) -> None:
    for state in range(3):
        table[row, state] += values[state]


@kernel
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@kernel
def _mix(weights: Triple, rows: tuple[Triple, Triple, Triple]) -> Triple:
    (x, y, z), (a, b, c) = weights, rows
    return (
        x * a[0] + y * b[0] + z * c[0],
        x * a[1] + y * b[1] + z * c[1],
        x * a[2] + y * b[2] + z * c[2],
    )


# The chain


@kernel
def forward(
    states: Any, likelihoods: Array, bounds: Array, transitions: Array
) -> tuple[Array, Array]:
    """(T, S) rows in proportion to P(state | the unit so far), and each unit's log sum of paths.

    A row is scaled to sum to 1 at a unit's end, and elsewhere only once it has drifted far:
    a division and a logarithm for every token would double the cost.
    """
    n_states = len(states)
    filtered = np.empty(likelihoods.shape)
    log_sums = np.empty(len(bounds) - 1)
    for unit in range(len(log_sums)):
        first, last, log_sums[unit] = bounds[unit], bounds[unit + 1] - 1, 0
        for token in range(first, last + 1):
            here, before, total = np.uint64(token), np.uint64(token - 1), 0.0  # never negative
            for state in range(n_states):
                reach = transitions[n_states, state] if token == first else 0.0
                if token > first and likelihoods[here, state] > 0:
                    for previous in range(n_states):
                        reach += filtered[before, previous] * transitions[previous, state]
                filtered[here, state] = reach * likelihoods[here, state]
                total += filtered[here, state]
            if token == last or not 1e-20 < total < 1e20:
                log_sums[unit] += np.log(total)
                for state in range(n_states):
                    filtered[here, state] /= total
    return filtered, log_sums


@kernel
def backward(
    states: Any, filtered: Array, bounds: Array, transitions: Array, pairs: Array
) -> Array:
    """(T, S) P(state | the whole unit). The (S + 1, S) expected transitions are added to `pairs`.

    Each step shares a state's posterior among its predecessors, so nothing can leave [0, 1].
    """
    n_states = len(states)
    posteriors, ratios = np.empty(filtered.shape), np.empty(n_states)
    for unit in range(len(bounds) - 1):
        first, last = bounds[unit], bounds[unit + 1] - 1
        if last < first:
            continue
        for state in range(n_states):
            posteriors[last, state] = filtered[last, state]
        for token in range(last, first, -1):
            here, before = np.uint64(token), np.uint64(token - 1)
            for state in range(n_states):
                reach, ratios[state] = _TINY, 0
                if filtered[here, state] > 0:
                    for previous in range(n_states):
                        reach += filtered[before, previous] * transitions[previous, state]
                    ratios[state] = posteriors[here, state] * (1 / reach)
            for previous in range(n_states):
                share, total = filtered[before, previous], 0.0
                if share > 0:
                    for state in range(n_states):
                        pair = share * transitions[previous, state] * ratios[state]
                        pairs[previous, state] += pair
                        total += pair
                posteriors[before, previous] = total
        for state in range(n_states):
            pairs[n_states, state] += posteriors[first, state]
    return posteriors


@kernel
def viterbi(
    likelihoods: Array, bounds: Array, transitions: Array, path: Array, came_from: Array
) -> None:
    """Fill the (T,) `path` with the likeliest states, by way of the (T, S) `came_from`. Both start
    at zero. A transition of 0 is never taken."""
    n_states = likelihoods.shape[1]
    best, before = np.empty(n_states), np.empty(n_states)
    for unit in range(len(bounds) - 1):
        first, last = bounds[unit], bounds[unit + 1] - 1
        for token in range(first, last + 1):
            top = 0.0
            for state in range(n_states):
                reach = transitions[n_states, state] if token == first else 0.0
                for previous in range(0 if token == first else n_states):
                    if before[previous] * transitions[previous, state] > reach:
                        reach = before[previous] * transitions[previous, state]
                        came_from[token, state] = previous
                best[state] = reach * likelihoods[token, state]
                if best[state] > top:
                    top, path[token] = best[state], state
            for state in range(n_states):
                before[state] = best[state] / top
        for token in range(last, first, -1):
            path[token - 1] = came_from[token, path[token]]


@kernel
def span_probabilities(
    filtered: Array,
    posteriors: Array,
    bounds: Array,
    transitions: Array,
    tag_of: Array,
    n_labels: int,
    wanted: Array,
    floor: float,
) -> Array:
    """(n, 4) first, stop, label and probability of every span at or above `floor`, or wanted.

    The probability is that of B, then I to the end, then anything but that I. `tag_of` gives each
    state's tag; `wanted[last token]` is a span's (first, label), or (-1, -1).
    """
    n_states = len(tag_of)
    found = []
    mass, earlier = np.empty(n_states), np.empty(n_states)
    for unit in range(len(bounds) - 1):
        for last in range(bounds[unit], bounds[unit + 1]):
            for label in range(n_labels):
                begin, inside = 1 + 2 * label, 2 + 2 * label
                until = wanted[last, 0] if wanted[last, 1] == label else last + 1
                ends_unit = last + 1 == bounds[unit + 1]
                total = 0.0
                for state in range(n_states):
                    total += posteriors[last, state] * (begin <= tag_of[state] <= inside)
                    mass[state] = 0 if ends_unit else posteriors[last + 1, state]
                    mass[state] *= tag_of[state] != inside
                token = last
                while token >= bounds[unit] and (total >= floor or token >= until):
                    if ends_unit and token == last:
                        for state in range(n_states):
                            earlier[state] = posteriors[last, state]
                    else:
                        _step_back(filtered[token], transitions, mass, earlier)
                    opened, total = 0.0, 0.0
                    for state in range(n_states):
                        opened += earlier[state] * (tag_of[state] == begin)
                        mass[state] = earlier[state] * (tag_of[state] == inside)
                        total += mass[state]
                    if opened >= floor or token == until:
                        found.append((token, last + 1, label, min(opened, 1.0)))
                    token -= 1
    table = np.empty((len(found), 4))
    for row in range(len(found)):
        table[row, 0], table[row, 1], table[row, 2], table[row, 3] = found[row]
    return table


@kernel
def _step_back(filtered: Array, transitions: Array, mass: Array, earlier: Array) -> None:
    """Share the posterior `mass` of the next token's states among this token's."""
    for previous in range(len(mass)):
        earlier[previous] = 0
    for state in range(len(mass)):
        if mass[state] > 0:
            reach = _TINY
            for previous in range(len(mass)):
                reach += filtered[previous] * transitions[previous, state]
            for previous in range(len(mass)):
                earlier[previous] += (
                    filtered[previous] * transitions[previous, state] / reach * mass[state]
                )
