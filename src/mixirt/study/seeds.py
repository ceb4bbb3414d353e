"""Seeds that come from names alone, so that no result depends on what was run before it."""

import hashlib
import json

import numpy as np


def seed_of(*names: object) -> int:
    digest = hashlib.sha256(json.dumps(names, sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def stream(*names: object) -> np.random.Generator:
    return np.random.default_rng(seed_of(*names))
