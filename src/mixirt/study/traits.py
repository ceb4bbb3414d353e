"""Generating distributions of the trait, each written as a short string such as "fleishman:0.75,0"."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from inspect import signature

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import ModelError, suggestion


@dataclass(frozen=True)
class Trait:
    draw: Callable[[int, np.random.Generator], Floats]
    mean: float = 0.0
    sd: float = 1.0
    levels: tuple[str, ...] = ()  # its values, if they are few


@cache
def parse_trait(text: str) -> Trait:
    name, _, arguments = (part.strip() for part in text.partition(":"))
    if name not in _KINDS:
        raise ModelError(f"There is no distribution {name!r}. {suggestion(name, _KINDS)}")
    build, usage = _KINDS[name]
    try:
        numbers = [float(word) for word in arguments.replace(";", ",").split(",")] if arguments else []
        signature(build).bind(*numbers)
        trait = build(*numbers) if np.isfinite(numbers).all() else None
    except ModelError:
        raise
    except (ValueError, TypeError):
        trait = None
    if trait is None:
        raise ModelError(f"The distribution {text!r} must be written {usage}.")
    return trait


def tabulated(theta: Floats, density: Floats) -> Trait:
    """A density given by its heights. It is flat between neighbouring points."""
    mass = np.diff(theta) * (density[1:] + density[:-1])
    mass, middle = mass / mass.sum(), (theta[1:] + theta[:-1]) / 2
    mean, below = float(mass @ middle), np.append(0, np.cumsum(mass))
    variance = mass @ ((middle - mean) ** 2 + np.diff(theta) ** 2 / 12)
    return Trait(lambda n, rng: np.interp(rng.random(n), below, theta), mean, float(np.sqrt(variance)))


def fleishman_coefficients(skewness: float, kurtosis: float) -> tuple[float, float, float]:
    """Fleishman's (1978) b, c, d: -c + bZ + cZ² + dZ³ has SD 1, and this skewness and excess kurtosis."""
    from scipy.optimize import root

    def residuals(coefficients: Floats) -> list[float]:
        b, c, d = coefficients
        fourth = b * d + c**2 * (1 + b**2 + 28 * b * d) + d**2 * (12 + 48 * b * d + 141 * c**2 + 225 * d**2)
        return [
            b**2 + 6 * b * d + 2 * c**2 + 15 * d**2 - 1,
            2 * c * (b**2 + 24 * b * d + 105 * d**2 + 2) - skewness,
            24 * fourth - kurtosis,
        ]

    # The equations have several roots. Starting from the normal finds the one in Fleishman's tables.
    for start in ((1, 0, 0), (0.9, skewness / 8, 0.03), (0.5, skewness / 15, 0.15), (0.1, 0, 0.24)):
        b, c, d = solution = root(residuals, start, tol=1e-13).x
        if np.abs(residuals(solution)).max() < 1e-8 and b + 3 * d > 0:
            return float(b), float(c), float(d)
    raise ModelError(
        f"Fleishman's method cannot reach skewness {skewness:g} with excess kurtosis {kurtosis:g}. It needs "
        "a kurtosis from about 1.6 × skewness² − 1.15 up to about 100. Change the pair, or use 'normals'."
    )


def _normal(mean: float = 0, sd: float = 1) -> Trait | None:
    return Trait(lambda n, rng: rng.normal(mean, sd, n), mean, sd) if sd > 0 else None


def _fleishman(skewness: float, kurtosis: float) -> Trait:
    b, c, d = fleishman_coefficients(skewness, kurtosis)
    return Trait(lambda n, rng: np.polyval([d, c, b, -c], rng.standard_normal(n)))


def _uniform(low: float, high: float) -> Trait | None:
    sd = (high - low) / 12**0.5
    return Trait(lambda n, rng: rng.uniform(low, high, n), (low + high) / 2, sd) if sd > 0 else None


def _gamma(shape: float, scale: float = 1) -> Trait | None:
    if min(shape, scale) <= 0:
        return None
    return Trait(lambda n, rng: rng.gamma(shape, scale, n), shape * scale, shape**0.5 * scale)


def _lognormal(mean: float, sd: float) -> Trait | None:
    if not 0 < sd < 10 or abs(mean) > 100:
        return None
    middle = float(np.exp(mean + sd**2 / 2))
    return Trait(lambda n, rng: rng.lognormal(mean, sd, n), middle, middle * float(np.expm1(sd**2)) ** 0.5)


def _beta(a: float, b: float) -> Trait | None:
    if min(a, b) <= 0:
        return None
    return Trait(lambda n, rng: rng.beta(a, b, n), a / (a + b), (a * b / (a + b + 1)) ** 0.5 / (a + b))


def _levels(*given: float) -> Trait | None:
    if len(given) < 2 or min(given) <= 0 or abs(sum(given) - 1) > 0.011:
        return None
    shares, values = np.array(given) / sum(given), np.arange(len(given))
    mean = float(shares @ values)
    sd = float(np.sqrt(shares @ (values - mean) ** 2))
    return Trait(lambda n, rng: rng.choice(values, n, p=shares), mean, sd, tuple(map(str, values)))


def _normals(*numbers: float) -> Trait | None:
    shares, means, sds = np.reshape(numbers, (-1, 3)).T
    if min(*shares, *sds) <= 0 or abs(shares.sum() - 1) > 0.011:
        return None
    shares = shares / shares.sum()

    def draw(n: int, rng: np.random.Generator) -> Floats:
        component = rng.choice(len(shares), n, p=shares)
        return np.asarray(rng.normal(means[component], sds[component]))

    mean = float(shares @ means)
    return Trait(draw, mean, float(np.sqrt(shares @ (sds**2 + (means - mean) ** 2))))


_KINDS: dict[str, tuple[Callable[..., Trait | None], str]] = {
    "normal": (_normal, "'normal' or 'normal:MEAN,SD', with SD above 0"),
    "fleishman": (_fleishman, "'fleishman:SKEWNESS,KURTOSIS'"),
    "uniform": (_uniform, "'uniform:LOW,HIGH', with LOW below HIGH"),
    "gamma": (_gamma, "'gamma:SHAPE' or 'gamma:SHAPE,SCALE', both above 0"),
    "lognormal": (_lognormal, "'lognormal:MEAN,SD', of the logarithm, with SD between 0 and 10"),
    "beta": (_beta, "'beta:A,B', both above 0"),
    "levels": (_levels, "'levels:SHARE,SHARE', with shares that sum to 1"),
    "normals": (_normals, "'normals:SHARE,MEAN,SD;SHARE,MEAN,SD', with shares that sum to 1 and SDs above 0"),
}
