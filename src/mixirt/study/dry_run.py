"""Finding a condition's mistakes before anything is run or stored."""

from contextlib import suppress

import pandas as pd

from mixirt.errors import DataError, ModelError, listing
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.study.generating import draw, lacking_covariates
from mixirt.study.plan import Condition, located
from mixirt.study.replication import fitted


def dry_run(condition: Condition) -> None:
    """Only what would fail in every replication is refused."""
    where = f" of [{condition.name}]" if condition.labels else ""
    with located(f"the data{where}"):
        schema = draw(condition, 1).parameterisation.schema
    for name, planned in condition.fits.items():
        with located(f"fits.{name}{where}"):
            model = condition.fitted_model(planned)
            if lacking := lacking_covariates(condition.data, model):
                raise ModelError(f"The data have no {listing(lacking)}. Add it to their covariates.")
            if not model.groups or schema.groups:
                Parameterisation(model.replace(**dict.fromkeys(model.covariates, ())), schema)
            # Each method checks its options before it looks at the data.
            with suppress(DataError):
                fitted(condition, 1, name, pd.DataFrame())
