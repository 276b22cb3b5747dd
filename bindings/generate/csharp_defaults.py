"""The values that C# callers may leave out. They are PyTorch's."""

import re

from model import Function, Value

# A pattern for functions, without `tn_`, and their parameters' defaults. The first match wins.
DEFAULTS: dict[str, dict[str, str | None]] = {
    "dtype_.*|.*_to_dtype|.*_as": {"dtype": None},
    ".*_int64|randint|randperm": {"dtype": "Dtype.Int64"},
    "arange.*|slice": {"step": "1"},
    "cat|stack|split.*|chunk|unbind": {"dim": "0"},
    "glu|sort|argsort|topk": {"dim": "-1", "descending": "false", "largest": "true"},
    "sum|prod|mean|amax|amin|any|all|logsumexp|var|std|norm":
        {"dims": "default", "correction": "1", "p": "2"},
    "flatten": {"start_dim": "0", "end_dim": "-1"},
    "tril|triu": {"diagonal": "0"},
    "tensor_is_contiguous": {"format": "MemoryFormat.Contiguous"},
    "tensor_addc(mul|div)_inplace": {"value": "1"},
    "tensor_bernoulli_inplace": {"p": "0.5"},
    "tensor_(file_)?save.*": {"format": "FileFormat.Safetensors"},
    "tensor_file_tensors": {"prefix": '""'},

    "c?elu": {"alpha": "1"},
    "gelu": {"approximate": "GeluApproximation.None"},
    "hardtanh": {"min_val": "-1", "max_val": "1"},
    "(hard|soft)shrink": {"lambd": "0.5"},
    "leaky_relu|init_calculate_gain": {"negative_slope": "0.01"},
    "softplus": {"beta": "1", "threshold": "20"},
    "(batch|instance|group|layer)_norm":
        {"training": "false", "use_input_stats": "true", "momentum": "0.1", "eps": "1e-5"},
    "rms_norm": {"eps": "-1"},
    "local_response_norm": {"alpha": "1e-4", "beta": "0.75", "k": "1"},
    "normalize": {"p": "2", "dim": "1", "eps": "1e-12"},
    "cosine_similarity": {"dim": "1", "eps": "1e-8"},
    "pairwise_distance": {"p": "2", "eps": "1e-6"},
    "pad": {"mode": "PadMode.Constant", "value": "0"},
    "grid_sample|affine_grid":
        {"mode": "GridMode.Bilinear", "padding_mode": "GridPadding.Zeros",
         "align_corners": "false"},

    "init_trunc_normal": {"mean": "0", "std": "1", "low": "-2", "high": "2"},
    "init_(uniform|normal)|tensor_(uniform|normal)_inplace":
        {"mean": "0", "std": "1", "low": "0", "high": "1"},
    "init_xavier_.*": {"gain": "1"},
    "init_kaiming_.*":
        {"negative_slope": "0", "mode": "FanMode.In", "nonlinearity": "Nonlinearity.LeakyRelu"},

    "module_register_parameter": {"requires_grad": "true"},
    "module_.*": {"include_self": "true", "recurse": "true", "training": "true"},
    "(sgd|adamw?)_options_create": {"lr": "0.001"},
    "rmsprop_options_create": {"lr": "0.01"},
    "optimizer_.*": {"group": "0"},
    ".*clip_grad_norm": {"norm_type": "2", "error_if_nonfinite": "false"},
    "(multi_)?step_lr_create": {"gamma": "0.1"},
    "cosine_annealing_lr_create": {"eta_min": "0"},
    "(linear|constant)_lr_create":
        {"factor": "1.0 / 3", "start_factor": "1.0 / 3", "end_factor": "1", "total_iters": "5"},
    "group_shard": {"shuffle": "true", "seed": "0", "epoch": "0", "drop_last": "false"},
    "group_.*": {"op": "ReduceOp.Sum", "root": "0"},

    ".*": {"dtype": "Dtype.Float32", "keepdim": "false", "retain_graph": "false",
           "set_to_none": "true"},
}


def default_of(function: Function, value: Value) -> str | None:
    if value.optional and not value.array:
        # Where null removes something, it should be written.
        return None if function.method.startswith(("set_", "register_")) else "null"
    for pattern, defaults in DEFAULTS.items():
        if value.name in defaults and re.fullmatch(pattern, function.name.removeprefix("tn_")):
            return defaults[value.name]
    return None
