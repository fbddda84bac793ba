"""Networks and their losses. Importing any of these modules loads torch."""
