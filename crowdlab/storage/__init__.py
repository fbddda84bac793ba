"""What crowdlab keeps on disk: whole-or-nothing files, databases, models and their versions."""
