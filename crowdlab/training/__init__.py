"""What the models of the text are trained with: passages, the linear CRF and the epoch loop."""
