"""More lines for the contract test's KINDS: a candidate, its plain refit, and k."""

KINDS = {}
