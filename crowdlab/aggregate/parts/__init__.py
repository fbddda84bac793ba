"""What a method is made of: a model of the workers, a model of the text, and a chain."""
