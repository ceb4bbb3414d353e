"""Random number streams that depend on the seed and on what they are drawn for."""

import hashlib

import numpy as np


def random_stream(seed: int, *subjects: object) -> np.random.Generator:
    """The same seed and subjects give the same stream, and other subjects an independent one.

    With the seed alone, draws for two scales of the same people would share their random numbers and
    correlate. Floats are rounded, so that the last digits of an estimate do not change the stream.
    """
    digest = hashlib.sha256()
    for subject in subjects:
        if not isinstance(subject, np.ndarray):
            digest.update(str(subject).encode())
        elif subject.dtype.kind == "f":
            digest.update((np.nan_to_num(subject).round(2) + 0.0).tobytes())  # adding 0 turns -0 into 0
        else:
            digest.update(subject.tobytes())
    return np.random.default_rng([seed, int.from_bytes(digest.digest())])
