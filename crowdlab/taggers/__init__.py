"""The taggers, which learn from judgments to mark spans in new text."""
