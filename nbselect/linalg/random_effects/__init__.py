"""The penalised least-squares system of random effects and smooths, for a batch of fits.

The effects are b = Lambda u with standard normal u, so their precision given the data is
H = Lambda' Z'WZ Lambda + I (Bates, Maechler, Bolker and Walker, 2015). Here the members of a batch
are the last axis, since there are many of them and the matrices are tiny.
"""
