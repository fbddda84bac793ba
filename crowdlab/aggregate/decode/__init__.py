"""From a model's scores on tokens to spans. Every aggregator and tagger ends here.

candidates   the spans worth considering, from a chain, from the workers, or from both
tally        what each worker did about each candidate
whole_vote   a plain vote on whole spans, for the votes and for labels that a model never saw
selection    which candidates the answer keeps
answers correct that probability
whole_vote   a plain vote on whole spans, for the votes and for labels that a model never saw
selection    which candidates the answer keeps
decision     those steps in a row, as `auto` takes them
answers      the kept candidates as a consensus, and all of them as a DataFrame
places       one label for a place that several layers claim, or none does
"""
