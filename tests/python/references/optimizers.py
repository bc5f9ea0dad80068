import math

import numpy as np

from references.basic import has_moments
from references.tables import DISTRIBUTIONS, REFERENCES, reference


@reference("sgd_update", "sgd_mom_update")
def sgd(
    weight, grad, mom=None, lr=0, momentum=0, wd=0, rescale_grad=1, clip_gradient=np.inf, step=1
):
    change = -lr * (np.clip(rescale_grad * grad, -clip_gradient, clip_gradient) + wd * weight)
    if mom is not None:
        mom[:] = change = momentum * mom + change
    return weight + change


@reference("adam_update")
def adam(
    weight,
    grad,
    first,
    second,
    lr,
    wd=0,
    clip_gradient=np.inf,
    step=None,
    beta1_decay=1,
    decoupled_wd=False,
):
    inside, outside = (0, wd) if decoupled_wd else (wd, 0)
    grad = np.clip(grad + inside * weight, -clip_gradient, clip_gradient)
    first += (1 - 0.9 * beta1_decay ** ((step or 1) - 1)) * (grad - first)
    second += 0.001 * (grad**2 - second)
    correction = 1 if step is None else math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    return weight - lr * (correction * first / (np.sqrt(second) + 1e-8) + outside * weight)


@reference("nag_mom_update")
def nag(weight, grad, mom, momentum, late_decay=False, **options):
    plain = sgd(weight, grad, **options)
    mom[:] = momentum * mom + plain - weight
    result = plain + momentum * mom
    if late_decay:
        mom -= options["lr"] * options["wd"] * (result - weight)
    return result


@reference("rmsprop_update", "rmspropalex_update")
def rmsprop(
    weight,
    grad,
    n,
    g=None,
    delta=None,
    lr=0,
    wd=0,
    clip_gradient=np.inf,
    clip_weights=np.inf,
    decoupled_wd=False,
    step=1,
):
    inside, outside = (0, wd) if decoupled_wd else (wd, 0)
    grad = np.clip(grad + inside * weight, -clip_gradient, clip_gradient)
    n += 0.05 * (grad**2 - n)
    if g is None:
        return np.clip(weight - lr * grad / np.sqrt(n + 1e-8), -clip_weights, clip_weights)
    g += 0.05 * (grad - g)
    delta[:] = 0.9 * delta - lr * (grad / np.sqrt(n - g**2 + 1e-8) + outside * weight)
    return weight + delta


def adagrad(weight, grad, history, lr, wd, step):
    history += grad**2
    return weight - lr * (grad / np.sqrt(history + 1e-8) + wd * weight)


def adadelta(weight, grad, gradients, steps, lr, wd, step):
    gradients += 0.1 * (grad**2 - gradients)
    change = np.sqrt((steps + 1e-8) / (gradients + 1e-8)) * grad
    steps += 0.1 * (change**2 - steps)
    return weight - lr * (change + wd * weight)


def for_many(rule):
    def update(*arrays, lrs, wds, steps, **options):
        size = len(arrays) // len(lrs)
        for index, (lr, wd, step) in enumerate(zip(lrs, wds, steps, strict=True)):
            group = arrays[index * size : (index + 1) * size]
            group[0][:] = rule(*group, lr=lr, wd=wd, step=step, **options)
        return []

    return update


REFERENCES.update(
    _multi_sgd_update=for_many(sgd),
    _multi_sgd_mom_update=for_many(sgd),
    _multi_adam_update=for_many(adam),
    _multi_nag_update=for_many(nag),
    _multi_rmsprop_update=for_many(rmsprop),
    _multi_rmspropalex_update=for_many(rmsprop),
    _multi_adagrad_update=for_many(adagrad),
    _multi_adadelta_update=for_many(adadelta),
)


def with_master(rule):
    def update(weight, grad, *states, **options):
        states[-1][:] = rule(states[-1], grad, *states[:-1], **options)
        return states[-1]

    return update


def moments(grad, mean, var, step):
    """Updates Adam's two, and returns them corrected."""
    mean += 0.1 * (grad - mean)
    var += 0.001 * (grad**2 - var)
    return mean / (1 - 0.9**step), var / (1 - 0.999**step)


def adamw(weight, grad, mean, var, lr, wd, step):
    mean, var = moments(grad, mean, var, step)
    return weight - lr * (mean / (np.sqrt(var) + 1e-8) + wd * weight)


def adamax(weight, grad, mean, peak, lr, wd, step):
    grad = grad + wd * weight
    mean += 0.1 * (grad - mean)
    peak[:] = np.maximum(0.999 * peak, abs(grad))
    return weight - lr / (1 - 0.9**step) * mean / peak


def nadam(weight, grad, mean, var, lr, wd, step):
    grad = grad + wd * weight
    momenta = 0.9 * (1 - 0.5 * 0.96 ** (0.004 * np.arange(1, step + 2)))
    corrected = moments(grad, mean, var, step)[1]
    ahead = (1 - momenta[-2]) * grad / (1 - momenta[:-1].prod())
    ahead += momenta[-1] * mean / (1 - momenta.prod())
    return weight - lr * ahead / (np.sqrt(corrected) + 1e-8)


@reference("signsgd_update", "signum_update")
def signum(weight, grad, mom=None, lr=0, wd=0, momentum=0, wd_lh=0, step=1):
    if mom is None:
        return (1 - lr * wd) * weight - lr * np.sign(grad)
    mom[:] = momentum * mom - (1 - momentum) * (grad + wd * weight)
    return (1 - lr * wd_lh) * weight + lr * np.sign(mom)


@reference("ftml_update")
def ftml(weight, grad, d, v, z, lr, wd, t=None, step=None, clip_grad=np.inf):
    t, grad = t or step, np.clip(grad + wd * weight, -clip_grad, clip_grad)
    v += 0.001 * (grad**2 - v)
    fresh = (1 - 0.6**t) / lr * (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    z[:] = 0.6 * z + 0.4 * grad - (fresh - 0.6 * d) * weight
    d[:] = fresh
    return -z / d


@reference("ftrl_update")
def ftrl(weight, grad, z, n, lr, wd, lamda1=0.01, step=1):
    z += grad - (np.sqrt(n + grad**2) - np.sqrt(n)) * weight / lr
    n += grad**2
    return (np.sign(z) * lamda1 - z) / ((1 + np.sqrt(n)) / lr + wd) * (abs(z) > lamda1)


def dcasgd(weight, grad, mom, previous, lr, wd, step):
    mom[:] = -lr * (grad + wd * weight + 0.04 * grad**2 * (weight - previous))
    previous[:] = weight
    return weight + mom


@reference("lamb_update_phase1")
def lamb_direction(weight, grad, mean, var, t, wd):
    mean, var = moments(grad, mean, var, t)
    return mean / (np.sqrt(var) + 1e-6) + wd * weight


@reference("lamb_update_phase2")
def lamb_step(weight, g, r1, r2, lr, upper_bound):
    return weight - lr * np.minimum(r1, upper_bound) / r2 * g


def lamb(weight, *rest, lr, wd, step, upper_bound):
    g = lamb_direction(weight, *rest, step, wd)
    return lamb_step(weight, g, np.linalg.norm(weight), np.linalg.norm(g), lr, upper_bound)


@reference("multi_lars")
def layer_rates(lrs, weights, grads, wds, eta, eps=0, rescale_grad=1):
    return lrs * eta * weights**0.5 / (grads**0.5 * rescale_grad + wds * weights**0.5 + eps)


@reference("_multi_lars_update")
def lars(*arrays, lrs, wds, eta, exempt, **options):
    squares = np.array([np.sum(array**2) for array in arrays])
    rates = layer_rates(np.array(lrs), squares[::3], squares[1::3], np.array(wds), eta)
    rates[list(exempt)] = np.array(lrs)[list(exempt)]
    return for_many(sgd)(*arrays, lrs=rates, wds=wds, **options)


REFERENCES.update(
    mp_sgd_update=with_master(sgd),
    mp_sgd_mom_update=with_master(sgd),
    mp_nag_mom_update=with_master(nag),
    _multi_adamw_update=for_many(adamw),
    _multi_adamax_update=for_many(adamax),
    _multi_nadam_update=for_many(nadam),
    _multi_signsgd_update=for_many(signum),
    _multi_signum_update=for_many(signum),
    _multi_ftml_update=for_many(ftml),
    _multi_ftrl_update=for_many(ftrl),
    _multi_dcasgd_update=for_many(dcasgd),
    _multi_lamb_update=for_many(lamb),
)
DISTRIBUTIONS["_multi_sgld_update"] = lambda weight, *_, **options: has_moments(weight, -2, 2)
