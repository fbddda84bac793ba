"""Every compiled function, in one file so that Numba's cache cannot go stale.

The kernels are serial and release the GIL: threads run them on separate shards. They check no
bounds. Shapes use T tokens, S states, P vote patterns, F text features a token and V table rows.
`transitions` is (S + 1, S), its last row the start of a unit; its rows need not sum to 1.
`states` and `columns` are anything of length S and F: see `states_of`. While `auto` fits, most
tokens are held at one tag, so the loops skip states that have no probability.

Users wait for the first compilation. Each NumPy function, slice, list or `max` adds to it, and a
kernel that calls another compiles it twice. So the kernels are plain loops that fill their last
arguments, which the callers allocate.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

Array = np.ndarray
Triple = tuple[float, float, float]

# No state is ever ruled out by evidence alone, so some valid path always keeps a probability.
LOG_FLOOR = -230.0
TINY = 1e-300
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
def hash_tokens(codes: Array, ranges: Array, fold: Array, hashes: Array) -> None:
    """A 64-bit FNV-1a hash of each range of `fold[codes]`."""
    for token in range(len(ranges)):
        value = np.uint64(0xCBF29CE484222325)
        for position in range(ranges[token, 0], ranges[token, 1]):
            value = (value ^ np.uint64(fold[codes[position]])) * np.uint64(0x100000001B3)
        hashes[token] = value


@kernel
def number_keys(keys: Array, slots: Array, numbers: Array, examples: Array) -> int:
    """Number the distinct keys as they first occur, and note where that is in `examples`. Gives
    how many there are. `slots` is a hash table of zeros, with a power of two of them to spare."""
    count, mask = 0, np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        slot = (keys[row] * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while slots[slot] and keys[examples[slots[slot] - 1]] != keys[row]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            examples[count] = row
            slots[slot] = count = count + 1
        numbers[row] = slots[slot] - 1
    return count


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
            contexts[vote] += (contexts[vote] == 0) & (passed_by[word] == who)
            passed_by[word] = -1 if tags[vote] else who


# Evidence and counts


@kernel
def pattern_likelihoods(
    cell_bounds: Array,
    cells: Array,
    table: Array,
    log_prior: Array,
    crowd: float,
    shares: Array,
    log_sums: Array,
) -> None:
    """Each pattern's (P, S) share of exp(log_prior + its rows of `table`), and the (P,) log sums.

    More than `crowd` rows are scaled to weigh as that many. A row of zeros is no vote.
    """
    n_states = len(log_prior)
    for pattern in range(len(shares)):
        low, high = np.uint64(cell_bounds[pattern]), np.uint64(cell_bounds[pattern + 1])
        heard, top, total = 0, -np.inf, 0.0
        if high - low > crowd:
            for entry in range(low, high):
                heard += table[cells[entry], 0] != 0
        weight = crowd / heard if heard > crowd else 1.0
        for state in range(n_states):
            score = 0.0
            for entry in range(low, high):
                score += table[cells[entry], state]
            shares[pattern, state] = score = log_prior[state] + weight * score
            top = score if score > top else top
        for state in range(n_states):
            score = shares[pattern, state] - top
            shares[pattern, state] = share = math.exp(LOG_FLOOR if score < LOG_FLOOR else score)
            total += share
        for state in range(n_states):
            shares[pattern, state] /= total
        log_sums[pattern] = top + math.log(total)


@kernel
def share_out(bounds: Array, rows: Array, expected: Array, counts: Array) -> None:
    """Add item i's `expected` states to the `counts` of each of `rows[bounds[i]:bounds[i + 1]]`."""
    for item in range(len(expected)):
        for state in range(counts.shape[1]):
            share = expected[item, state]
            if share > 0:
                for entry in range(np.uint64(bounds[item]), np.uint64(bounds[item + 1])):
                    counts[rows[entry], state] += share


@kernel
def token_likelihoods(
    states: Any,
    columns: Any,
    patterns: Array,
    by_pattern: Array,
    features: Array,
    by_feature: Array,
    likelihoods: Array,
) -> None:
    """(T, S): the likelihood of each token's vote pattern times those of its text features."""
    for token in range(len(patterns)):
        for state in range(len(states)):
            likelihood = by_pattern[patterns[token], state]
            if likelihood > 0:
                for column in range(len(columns)):
                    likelihood *= by_feature[features[token, column], state]
            likelihoods[token, state] = likelihood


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
    """The whole E-step of a chain for one label: add up the expected states of each pattern and of
    each text feature, and the expected transitions. Each token waits for the one before, so this is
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
            # A loop, because with AVX-512 the compiler makes an `if` divide for every token.
            while 0 < total < 1e-20 or total > 1e20:
                here, total = (here[0] / total, here[1] / total, here[2] / total), 1.0
            filtered[place, 0], filtered[place, 1], filtered[place, 2] = here
            reach = _mix(here, steps)
        if size == 0:
            continue
        posterior = here[0] / total, here[1] / total, here[2] / total
        for place in range(size - 1, -1, -1):
            token = np.uint64(low + place)
            _add(pattern_counts, patterns[token], posterior)
            for column in range(len(columns)):
                _add(feature_counts, features[token, column], posterior)
            if place > 0:
                before = _row(filtered, np.uint64(place - 1))
                o, b, i = _mix(before, steps)
                ratios = _times(posterior, (1 / (o + TINY), 1 / (b + TINY), 1 / (i + TINY)))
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
    states: Any,
    likelihoods: Array,
    bounds: Array,
    transitions: Array,
    filtered: Array,
    log_sums: Array,
) -> None:
    """(T, S) rows in proportion to P(state | the unit so far), and each unit's log sum of paths.

    A row is scaled to sum to 1 at a unit's end, and elsewhere only once it has drifted far:
    a division and a logarithm for every token would double the cost.
    """
    n_states = len(states)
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
                log_sums[unit] += math.log(total)
                for state in range(n_states):
                    filtered[here, state] /= total


@kernel
def backward(
    states: Any,
    filtered: Array,
    bounds: Array,
    transitions: Array,
    posteriors: Array,
    pairs: Array,
    ratios: Array,
) -> None:
    """(T, S) P(state | the whole unit). The (S + 1, S) expected transitions are added to `pairs`.

    Each step shares a state's posterior among its predecessors, so nothing can leave [0, 1].
    `ratios` is (S,) room to work in.
    """
    n_states = len(states)
    for unit in range(len(bounds) - 1):
        first, last = bounds[unit], bounds[unit + 1] - 1
        if last < first:
            continue
        for state in range(n_states):
            posteriors[last, state] = filtered[last, state]
        for token in range(last, first, -1):
            here, before = np.uint64(token), np.uint64(token - 1)
            for state in range(n_states):
                reach, ratios[state] = TINY, 0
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


@kernel
def viterbi(
    states: Any, bounds: Array, transitions: Array, best: Array, came_from: Array, path: Array
) -> None:
    """Fill the (T,) `path` with the likeliest states, by way of the (T, S) `came_from`. Both start
    at zero, and `best` starts as a copy of the likelihoods. A transition of 0 is never taken."""
    n_states = len(states)
    for unit in range(len(bounds) - 1):
        first, last = bounds[unit], bounds[unit + 1] - 1
        for token in range(first, last + 1):
            here, before, top = np.uint64(token), np.uint64(token - 1), 0.0
            for state in range(n_states):
                reach = transitions[n_states, state] if token == first else 0.0
                for previous in range(0 if token == first else n_states):
                    step = best[before, previous] * transitions[previous, state]
                    if step > reach:
                        reach, came_from[here, state] = step, previous
                best[here, state] = reach = reach * best[here, state]
                if reach > top:
                    top, path[here] = reach, state
            for state in range(n_states):
                best[here, state] /= top
        for token in range(last, first, -1):
            path[token - 1] = came_from[token, path[token]]


@kernel
def spans_ending(
    states: Any,
    ends: Array,
    filtered: Array,
    posteriors: Array,
    transitions: Array,
    tag_of: Array,
    floor: float,
    room: Array,
    found: Array,
) -> int:
    """A row of `ends` has a token, a B tag, a token that is wanted as a start, and the unit's first
    and last token. A row of `found` gets an end's number, a start and that span's probability, if
    the start is wanted or that reaches `floor`. Gives the number of rows, which may not all fit.

    The probability is that of B, then I to the end, then anything but that I. Each step back shares
    the mass of such paths among the earlier token's states. `room` is (2, S).
    """
    n_states, count = len(states), 0
    for end in range(len(ends)):
        last, begin, wanted = ends[end, 0], ends[end, 1], ends[end, 2]
        for token in range(last, ends[end, 3] - 1, -1):
            here, opened, inside = np.uint64(token), 0.0, 0.0
            if token == ends[end, 4]:
                for state in range(n_states):
                    room[0, state] = posteriors[here, state]
            else:
                for state in range(n_states):
                    reach, mass = TINY, room[0, state] * (tag_of[state] == begin + 1)
                    if token == last:
                        mass = posteriors[token + 1, state] * (tag_of[state] != begin + 1)
                    for previous in range(n_states if mass > 0 else 0):
                        reach += filtered[here, previous] * transitions[previous, state]
                    room[1, state] = mass / reach
                for previous in range(n_states):
                    mass = 0.0
                    for state in range(n_states if 0 <= tag_of[previous] - begin <= 1 else 0):
                        mass += transitions[previous, state] * room[1, state]
                    room[0, previous] = filtered[here, previous] * mass
            for state in range(n_states):
                opened += room[0, state] * (tag_of[state] == begin)
                inside += room[0, state] * (tag_of[state] == begin + 1)
            if opened >= floor or token == wanted:
                if count < len(found):
                    found[count, 0], found[count, 1], found[count, 2] = end, token, opened
                count += 1
            if inside < floor and token <= wanted:
                break
    return count
