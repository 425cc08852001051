"""Fitting an RLC network whose elements are a Gaussian process of the design.

`topology` finds the paths that conduct at DC, and `order_selection` grows a network on one design.
`fit` then trains every design's elements at once (`optimizer`), under the process as their prior.
"""
