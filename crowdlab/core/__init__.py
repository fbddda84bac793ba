"""The records, the corpus and the consensus: what every other part passes around."""
