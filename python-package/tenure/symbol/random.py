"""Symbols that draw new random numbers at each run."""

from tenure._distributions import Distributions as _Distributions
from tenure.symbol import _internal

__all__ = [
    "exponential",
    "exponential_like",
    "gamma",
    "gamma_like",
    "generalized_negative_binomial",
    "generalized_negative_binomial_like",
    "multinomial",
    "negative_binomial",
    "negative_binomial_like",
    "normal",
    "normal_like",
    "poisson",
    "poisson_like",
    "randint",
    "randn",
    "shuffle",
    "uniform",
    "uniform_like",
]

_all = _Distributions(_internal)
exponential = _all.exponential
gamma = _all.gamma
generalized_negative_binomial = _all.generalized_negative_binomial
multinomial = _all.multinomial
negative_binomial = _all.negative_binomial
normal = _all.normal
poisson = _all.poisson
randint = _all.randint
randn = _all.randn
uniform = _all.uniform
shuffle = _internal._shuffle
exponential_like = _all.like("exponential", lam=1)
gamma_like = _all.like("gamma", alpha=1, beta=1)
generalized_negative_binomial_like = _all.like("generalized_negative_binomial", mu=1, alpha=1)
negative_binomial_like = _all.like("negative_binomial", k=1, p=1)
normal_like = _all.like("normal", loc=0, scale=1)
poisson_like = _all.like("poisson", lam=1)
uniform_like = _all.like("uniform", low=0, high=1)
