"""The stages of `auto`, in their order.

roles      how the workers agree, which of them are rules, and which mark at random
chain      a chain of tags over the workers' habits and the text
evidence   the candidate spans, and what speaks for each
scoring    a probability for each, which `learning` corrects by checked answers
selecting  which of them the answer keeps

`constants` has every number that was chosen on data, and `stored` upgrades earlier saved models.
"""
