"""From a model's scores on tokens to spans. Every aggregator and tagger ends here.

candidates   the spans worth considering, from a chain, from the workers, or from both
probability  how likely each is to be right
selection    which of them the answer keeps
answers      the kept ones as a consensus, and all of them as a DataFrame
"""
