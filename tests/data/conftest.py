import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people():
    """200 simulated people: an id, five items coded 0 to 3, covariates and a survey design."""
    rng, n = np.random.default_rng(1), 200
    trait = rng.normal(size=n)
    items = {
        f"q{j}": np.clip(np.round(1 + trait + rng.normal(size=n)), 0, 3).astype(int) for j in range(1, 6)
    }
    return pd.DataFrame(
        {
            "id": [f"{person:03d}" for person in range(1, n + 1)],
            **items,
            "age": rng.integers(18, 80, n),
            "region": rng.choice(["Nord", "Süd", "Côte d'Azur"], n),
            "weight": rng.uniform(500, 30_000, n).round(2),
            "stratum": np.arange(n) % 5,
            "psu": np.arange(n) % 2,
        }
    )
