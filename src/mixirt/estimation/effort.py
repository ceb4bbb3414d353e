"""How many starts a model gets, and when its search ends."""

from dataclasses import dataclass

import numpy as np

from mixirt.estimation.maxima import Maxima
from mixirt.likelihood.integration.resolution import is_sampled
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.start_statistics import StartStatistics

_EXTREME = 0.75  # of a parameter's soft bound
_CLOSE_EIGENVALUE = 0.7
_MOST_WORK = 1e11  # multiplications in one model's search


@dataclass(frozen=True)
class Effort:
    per_round: int
    continued: int
    most_starts: int
    short_run: int = 25  # iterations
    most_iterations: int = 2000
    hopeless_below: float = -np.inf  # a log-likelihood under which further rounds are not worth their time
    patience: int = 0  # rounds with moves and no gain, which `is_enough` scales; 0 for no moves
    distrusts_extremes: bool = False  # whether it uses all its starts while the best has an extreme parameter
    confirms: bool = True  # whether it ends at the very maximum, with the quadrature checked
    is_rough: bool = False  # whether several latent variables keep their first nodes or draws

    @classmethod
    def usual(cls, parameterisation: Parameterisation, statistics: StartStatistics) -> "Effort":
        latent, count, patterns = parameterisation.latent, parameterisation.model.classes, statistics.patterns
        is_costly = len(latent.names) > 2 or len(parameterisation.specs) > 8 * len(parameterisation.classes)
        if count > 1 and not is_costly:
            return cls(
                6 * count,
                2 + count,
                most_starts=1500 * count,
                short_run=40,
                patience=4 if latent.names[1:] else 16,
            )
        if count > 1:
            return cls(2 * count, 2, most_starts=6 * count)
        if parameterisation.density.size or (latent.specific and not is_sampled(parameterisation, patterns)):
            per_round = 3 if is_costly else max(6, 2 * len(parameterisation.density.typical()))
            return cls(per_round, min(per_round, 4), 4 * per_round, distrusts_extremes=bool(latent.specific))
        families = {item.family for item in parameterisation.items}
        has_maxima = parameterisation.specials or any(f.extras or f.common_steps for f in families)
        if has_maxima and not is_sampled(parameterisation, patterns):
            return cls(per_round=2, continued=2, most_starts=8)
        if latent.is_exploratory:  # where the next component is nearly as strong, it may be the better factor
            loadings = statistics.principal_loadings(parameterisation.n_factors + 1)
            last, following = (loadings[:, -2:] ** 2).sum(axis=0)
            if following > _CLOSE_EIGENVALUE * last:
                return cls.exactly(2)
        return cls(per_round=1, continued=1, most_starts=1)

    @classmethod
    def exactly(cls, starts: int) -> "Effort":
        return cls(per_round=starts, continued=max(min(starts, 4), starts // 2), most_starts=starts)

    def is_enough(self, found: Maxima) -> bool:
        best = found.best
        if len(found.outcomes) >= self.most_starts or found.work > _MOST_WORK:
            return True
        if best.value < self.hopeless_below:
            return True
        is_extreme = (abs(best.x) > _EXTREME * best.likelihood.parameterisation.prior.bound).any()
        if found.times_reached(with_moves=True) < 2 or (is_extreme and self.distrusts_extremes):
            return False
        if self.patience and is_extreme:
            # Such a class fits a few people exactly, and there are many ways to choose them. The more
            # maxima lie close to the best, the likelier is a rare one above it.
            least = 0.5 if best.likelihood.parameterisation.model.classes == 2 else 1.25
            return found.since_rival >= self.patience * self.per_round * min(least + found.rivals / 6, 3)
        # The more often independent starts reach the best value, the less likely is a higher one.
        rounds = self.patience / (1 + found.times_reached(with_moves=False)) ** 1.5 - 0.9
        return bool(found.since_gain // self.per_round >= rounds)
