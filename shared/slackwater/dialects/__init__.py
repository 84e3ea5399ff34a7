"""The vendors' ways of saying things, brought to our model. Their keys appear here and nowhere else."""
