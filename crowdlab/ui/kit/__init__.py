"""The parts that every page is built from. They know nothing of annotations."""
