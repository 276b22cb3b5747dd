"""Compares each optimizer, each schedule and the data loader with PyTorch, on random options.

Usage: check_training.py BUILD_FOLDER [CASES [SEED]]
"""

import ctypes
import math
import random
import sys
import warnings
from collections.abc import Callable
from ctypes import byref, c_bool, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "onnx"))
from library import Tenon  # noqa: E402

Options = dict[str, Any]
CLOSURE = ctypes.CFUNCTYPE(c_void_p, c_size_t, ctypes.POINTER(c_double))
# The values of the enums, under PyTorch's names.
CHOICES = {"strong_wolfe": 1, "original": 0, "match_rms_adamw": 1, "cos": 0, "linear": 1,
           "triangular": 0, "triangular2": 1, "exp_range": 2, "min": 0, "max": 1, "rel": 0,
           "abs": 1}

uniform, randint, choice = random.uniform, random.randint, random.choice


def flip() -> bool:
    return random.random() < 0.5


def c_arguments(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [(c_double * len(value))(*value), c_size_t(len(value))]
    if isinstance(value, tuple):
        return [c_double(each) for each in value]
    if isinstance(value, str):
        return [c_int32(CHOICES[value])]
    kinds: dict[type, Any] = {bool: c_bool, int: c_int64, float: c_double}
    return [kinds[type(value)](value)]


def new_options(tenon: Tenon, kind: str, constructor: str, arguments: list[Any],
                options: Options) -> c_void_p:
    required = [each for value in arguments for each in c_arguments(value)]
    handle = tenon.make(f"{kind}_options", f"{constructor}_options_create", *required)
    for name, value in options.items():
        tenon.call(f"{kind}_options_set_{name}", handle, *c_arguments(value))
    return handle


def handles(items: list[c_void_p]) -> list[Any]:
    return [(c_void_p * len(items))(*items), c_size_t(len(items))]


def error_of(ours: Any, theirs: Any) -> float:
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.shape == theirs.shape, f"shape {ours.shape}, but PyTorch has {theirs.shape}"
    error = float(np.abs(ours - theirs).max() / max(1, np.abs(theirs).max()))
    return math.inf if math.isnan(error) else error


# ---- Optimizers ----

def random_options(name: str) -> Options:
    """Each is left at its default a quarter of the time."""
    common = {"weight_decay": uniform(0, 0.3), "maximize": flip()}
    eps = {"eps": 10 ** uniform(-8, -2)}
    adam = common | eps | {"betas": (uniform(0, 0.95), uniform(0.5, 0.999))}
    decoupled = adam | {"decoupled_weight_decay": flip()}
    every: dict[str, Options] = {
        "SGD": common | {"momentum": uniform(0, 0.95), "dampening": uniform(0, 0.5)},
        "Adam": decoupled | {"amsgrad": flip()},
        "AdamW": adam | {"amsgrad": flip()},
        "RMSprop": common | eps | {"alpha": uniform(0.5, 0.99), "momentum": uniform(0, 0.9),
                                   "centered": flip()},
        "Adagrad": common | eps | {"lr_decay": uniform(0, 0.5),
                                   "initial_accumulator_value": uniform(0, 1)},
        "Adadelta": common | eps | {"rho": uniform(0, 1)},
        "Adamax": adam,
        "NAdam": decoupled | {"momentum_decay": uniform(0, 0.5)},
        "RAdam": decoupled,
        "Adafactor": common | {"beta2_decay": uniform(-1, 0), "eps1": 10 ** uniform(-6, 0),
                               "eps2": uniform(0, 1.5), "d": uniform(1, 1.5)},
        "Muon": eps | {"weight_decay": uniform(0, 0.3), "momentum": uniform(0, 0.99),
                       "nesterov": flip(), "ns_coefficients": [2.0, -1.5, 0.5],
                       "ns_steps": randint(0, 6),
                       "adjust_lr_fn": choice(["original", "match_rms_adamw"])},
        "LBFGS": {"max_iter": randint(1, 8), "max_eval": randint(1, 12),
                  "tolerance_grad": 10 ** uniform(-7, -1),
                  "tolerance_change": 10 ** uniform(-9, -3), "history_size": randint(1, 9)},
    }
    return {key: value for key, value in every[name].items() if random.random() < 0.75}


def in_pytorchs_terms(name: str, options: Options) -> Options:
    theirs = dict(options)
    if name == "Adafactor":
        theirs["eps"] = (theirs.pop("eps1", None), theirs.pop("eps2", 1e-3))
    return theirs


class Pair:
    """The same parameters and optimizer in both libraries. Each shape is a group but in LBFGS."""

    def __init__(self, tenon: Tenon, name: str, rates: list[float], options: Options,
                 shapes: list[list[int]], dtype: str = "float64") -> None:
        self.tenon = tenon
        starts = [np.asarray(np.random.standard_normal(shape), dtype) for shape in shapes]
        self.ours = [tenon.tensor(start) for start in starts]
        self.theirs = [torch.tensor(start, requires_grad=True) for start in starts]
        for parameter in self.ours:
            tenon.call("tensor_set_requires_grad", parameter, c_bool(True))
        groups = [slice(None)] if name == "LBFGS" else [slice(i, i + 1) for i in range(len(rates))]
        made = [[new_options(tenon, "optimizer", name.lower(), [rate], options),
                 *handles(self.ours[group])] for rate, group in zip(rates, groups)]
        self.optimizer = tenon.make("optimizer", "optimizer_create", *made[0])
        for arguments in made[1:]:
            tenon.call("optimizer_add_group", self.optimizer, *arguments)
        self.peer = getattr(torch.optim, name)(
            [{"params": self.theirs[group], "lr": rate} for rate, group in zip(rates, groups)],
            **in_pytorchs_terms(name, options))

    def set_gradients(self, gradients: Any) -> None:
        for parameter, gradient in zip(self.ours, gradients):
            self.tenon.call("tensor_set_grad", parameter, self.tenon.tensor(gradient.numpy()))

    def state(self, index: int, key: str) -> Any:
        tenon = self.tenon
        state = tenon.make("tensors", "optimizer_state", self.optimizer, self.ours[index])
        return tenon.array(tenon.make("tensor", "tensors_find", state, key.encode()))

    def error(self) -> float:
        return max(error_of(self.tenon.array(ours), theirs.detach())
                   for ours, theirs in zip(self.ours, self.theirs))


def optimizer_case(tenon: Tenon, name: str, dtype: str) -> float:
    options = random_options(name)
    print_on_failure(options)
    shapes = [[randint(1, 20) for _ in range(2 if name == "Muon" else randint(0, 3))]
              for _ in range(3)]
    rates = [10 ** uniform(-3, 0 if name == "Adafactor" else -1) for _ in shapes]
    pair = Pair(tenon, name, rates, options, shapes, dtype)
    for _ in range(12):
        for parameter in pair.theirs:
            parameter.grad = torch.randn_like(parameter)
        pair.set_gradients(parameter.grad for parameter in pair.theirs)
        tenon.call("optimizer_step", pair.optimizer)
        pair.peer.step()
    return max([pair.error(), *(error_of(pair.state(index, key), value)
                                for index, parameter in enumerate(pair.theirs)
                                for key, value in pair.peer.state[parameter].items())])


def lbfgs_case(tenon: Tenon, line_search: bool) -> float:
    """Both minimise one function, which PyTorch computes, and must call it equally often."""
    options = random_options("LBFGS") | ({"line_search_fn": "strong_wolfe"} if line_search else {})
    rate = 10 ** uniform(-2, 1.5) if line_search else uniform(0.1, 1)
    print_on_failure(options | {"lr": rate})
    pair = Pair(tenon, "LBFGS", [rate], options, [[5, 3], [5], []])
    x, y = torch.randn(20, 3), torch.randn(20, 5)

    def loss_of(weight: Any, bias: Any, scale: Any) -> Any:
        residual = x @ weight.T + bias + scale.tanh() - y
        return (1 + residual.square()).sqrt().mean() + residual.square().mean() + scale ** 2

    def our_closure(_: int, out: Any) -> None:
        values = [torch.tensor(tenon.array(each), requires_grad=True) for each in pair.ours]
        loss = loss_of(*values)
        pair.set_gradients(torch.autograd.grad(loss, values))
        out[0] = loss.item()

    def their_closure() -> Any:
        pair.peer.zero_grad()
        loss = loss_of(*pair.theirs)
        loss.backward()
        return loss

    errors = [error_of(tenon.get(c_double, "optimizer_step_with_closure", pair.optimizer,
                                 CLOSURE(our_closure), c_size_t(0)),
                       pair.peer.step(their_closure).item()) for _ in range(3)]
    theirs = pair.peer.state[pair.theirs[0]]
    return max(pair.error(), *errors,
               *(error_of(pair.state(0, key), theirs[key]) for key in ("func_evals", "n_iter")))


# ---- Schedules ----

# Each has PyTorch's class, Tenon's name and random arguments.
PLAIN: dict[str, tuple[str, Callable[[], list[Any]]]] = {
    "StepLR": ("step_lr", lambda: [randint(1, 9), uniform(0, 1)]),
    "ExponentialLR": ("exponential_lr", lambda: [uniform(0.5, 1)]),
    "CosineAnnealingLR": ("cosine_annealing_lr", lambda: [randint(1, 30), uniform(0, 0.01)]),
    "LinearLR": ("linear_lr", lambda: [uniform(0.1, 1), uniform(0, 1), randint(1, 30)]),
    "ConstantLR": ("constant_lr", lambda: [uniform(0.1, 1), randint(1, 30)]),
    "PolynomialLR": ("polynomial_lr", lambda: [randint(0, 50), uniform(0, 3)]),
    "CosineAnnealingWarmRestarts": ("cosine_annealing_warm_restarts",
                                    lambda: [randint(1, 9), randint(1, 3), uniform(0, 0.01)]),
}
EPOCHS = 40


def per_group(low: float, high: float) -> list[float]:
    return [uniform(low, high) for _ in range(randint(1, 2))]


def random_schedule_options(name: str) -> tuple[str, list[Any], Options, Options]:
    """Tenon's name, its constructor's arguments, PyTorch's required options, and the others."""
    momenta = {"cycle_momentum": flip(), "base_momentum": per_group(0.1, 0.8),
               "max_momentum": per_group(0.8, 0.95)}
    if name == "OneCycleLR":
        required = {"max_lr": per_group(0.1, 1), "total_steps": randint(EPOCHS + 1, 2 * EPOCHS)}
        return "one_cycle_lr", [1.0, 1], required, momenta | {
            "pct_start": uniform(0, 0.5), "anneal_strategy": choice(["cos", "linear"]),
            "div_factor": uniform(1, 50), "final_div_factor": uniform(1, 99),
            "three_phase": flip()}
    if name == "CyclicLR":
        required = {"base_lr": per_group(0, 0.1), "max_lr": per_group(0.1, 1)}
        return "cyclic_lr", [1.0, 1.0], required, momenta | {
            "step_size_up": randint(1, 9), "step_size_down": randint(1, 9),
            "mode": choice(["triangular", "triangular2", "exp_range"]), "gamma": uniform(0.8, 1)}
    return "reduce_lr_on_plateau", [], {}, {
        "mode": choice(["min", "max"]), "factor": uniform(0, 0.99), "patience": randint(0, 4),
        "threshold": uniform(0, 0.3), "threshold_mode": choice(["rel", "abs"]),
        "cooldown": randint(0, 3), "min_lr": per_group(0, 0.05), "eps": 10 ** uniform(-8, -2)}


def both_schedulers(pair: Pair, name: str) -> tuple[c_void_p, Any]:
    tenon, peer_type = pair.tenon, getattr(torch.optim.lr_scheduler, name)
    if name in PLAIN:
        ours, arguments = PLAIN[name][0], PLAIN[name][1]()
        print_on_failure({name: arguments})
        values = [each for value in arguments for each in c_arguments(value)]
        return (tenon.make("lr_scheduler", f"{ours}_create", pair.optimizer, *values),
                peer_type(pair.peer, *arguments))
    if name == "SequentialLR":
        # PyTorch keeps a cycle's bounds in the groups, where a second cycle would overwrite them.
        names = [choice([*PLAIN]), choice([*PLAIN, "OneCycleLR", "CyclicLR"])]
        parts = [both_schedulers(pair, each) for each in random.sample(names, 2)]
        milestone = randint(1, EPOCHS)
        return (tenon.make("lr_scheduler", "sequential_lr_create", *handles([p[0] for p in parts]),
                           byref(c_int64(milestone)), c_size_t(1)),
                peer_type(pair.peer, [p[1] for p in parts], [milestone]))
    ours, arguments, options, others = random_schedule_options(name)
    options |= {key: value for key, value in others.items() if random.random() < 0.75}
    print_on_failure({name: options})
    handle = new_options(tenon, ours, ours, arguments, options)
    theirs = {key: value[0] if isinstance(value, list) and len(value) == 1 else value
              for key, value in options.items()}
    return (tenon.make("lr_scheduler", f"{ours}_create", pair.optimizer, handle),
            peer_type(pair.peer, **theirs))


def schedule_case(tenon: Tenon, name: str) -> float:
    has_betas = flip()
    pair = Pair(tenon, "Adam" if has_betas else "SGD", [uniform(0.1, 1), uniform(0.1, 1)], {},
                [[1], [1]])
    ours, theirs = both_schedulers(pair, name)
    errors = []
    for _ in range(EPOCHS):
        for index, group in enumerate(pair.peer.param_groups):
            options = tenon.make("optimizer_options", "optimizer_get_options", pair.optimizer,
                                 c_size_t(index))
            momentum = c_double()
            if has_betas:
                tenon.get(c_double, "optimizer_options_get_betas", options, byref(momentum))
            else:
                tenon.call("optimizer_options_get_momentum", options, byref(momentum))
            errors.append(error_of(
                [tenon.get(c_double, "optimizer_options_get_lr", options), momentum.value],
                [group["lr"], group["betas"][0] if has_betas else group["momentum"]]))
        metric = uniform(-1, 3)
        tenon.call("lr_scheduler_step_with_metric", ours, c_double(metric))
        theirs.step(*([metric] if name == "ReduceLROnPlateau" else []))
    return max(errors)


# ---- Data loading ----

def loader_case(tenon: Tenon) -> float:
    """Without shuffling, since the two libraries' random numbers differ."""
    samples, batch_size, ranks, drop_last = randint(1, 40), randint(1, 7), randint(1, 5), flip()
    rank = randint(0, ranks - 1)
    options = {"drop_last": drop_last, "rank": rank, "world_size": ranks,
               "num_workers": randint(0, 3)}
    print_on_failure(options | {"samples": samples, "batch_size": batch_size})
    rows = torch.randn(samples, 2)
    dataset = tenon.make("dataset", "dataset_from_tensors", *handles([tenon.tensor(rows.numpy())]))
    loader = tenon.make("data_loader", "data_loader_create", dataset,
                        new_options(tenon, "data_loader", "data_loader", [batch_size], options))
    data = torch.utils.data
    sampler = data.DistributedSampler(rows, ranks, rank, shuffle=False, drop_last=drop_last)
    errors = [0.0]
    for theirs in data.DataLoader(rows, batch_size, sampler=sampler, drop_last=drop_last):
        batch = tenon.make("tensors", "data_loader_next", loader, None)
        ours = tenon.make("tensor", "tensors_get", batch, c_size_t(0))
        errors.append(error_of(tenon.array(ours), theirs))
    return math.inf if tenon.make("tensors", "data_loader_next", loader, None) else max(errors)


# ---- Running ----

context: list[Options] = []


def print_on_failure(options: Options) -> None:
    context.append(options)


def checks() -> list[tuple[str, float, Callable[..., float], list[Any]]]:
    """Each has a name, a tolerance, and a function with its arguments."""
    found: list[tuple[str, float, Callable[..., float], list[Any]]] = []
    for name in ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam",
                 "RAdam", "Adafactor", "Muon"]:
        for dtype, tolerance in [("float32", 1e-4), ("float64", 1e-11)]:
            # Another order of summing may round a bfloat16 the other way.
            found.append((f"{name} {dtype}", 2e-3 if name == "Muon" else tolerance, optimizer_case,
                          [name, dtype]))
    found.append(("LBFGS", 1e-9, lbfgs_case, [False]))
    found.append(("LBFGS strong_wolfe", 1e-7, lbfgs_case, [True]))
    for name in [*PLAIN, "OneCycleLR", "CyclicLR", "ReduceLROnPlateau", "SequentialLR"]:
        found.append((name, 1e-10, schedule_case, [name]))
    return [*found, ("DataLoader", 0, loader_case, [])]


def main() -> int:
    tenon = Tenon(Path(sys.argv[1]))
    cases = int(sys.argv[2]) if len(sys.argv) > 2 else 30
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    for seeder in (random.seed, np.random.seed, torch.manual_seed):
        seeder(seed)
    # NAdam keeps its product in the default type.
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Detected call of `lr_scheduler.step")
    failures = 0
    for name, tolerance, case, arguments in checks():
        errors = []
        for _ in range(cases):
            context.clear()
            with tenon.scope():
                errors.append(case(tenon, *arguments))
            if errors[-1] > tolerance:
                failures += 1
                print(f"FAILED: {name} is off by {errors[-1]:.1e} with {context}")
        print(f"{name:30} {cases} cases, median error {np.median(errors):.1e}, "
              f"worst {max(errors):.1e}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
