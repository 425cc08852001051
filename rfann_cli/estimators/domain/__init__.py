"""Estimating the domain of a model: the regions of input space that its data covers."""
