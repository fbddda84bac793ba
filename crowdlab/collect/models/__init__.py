"""Language models as the crowd: what they are asked, where, at what cost, and what they said."""
