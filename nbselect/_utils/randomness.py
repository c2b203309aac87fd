"""Seeded random streams."""

import zlib

import numpy as np


def stream(purpose: str, seed: int = 0, index: int = 0) -> np.random.Generator:
    """Never the stream of `default_rng(seed)`: users simulate their data from that one."""
    key = zlib.crc32(purpose.encode()), index
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
