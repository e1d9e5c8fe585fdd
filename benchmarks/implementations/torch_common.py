"""The inputs and the measurements of the PyTorch peers. The syntax must be valid in Python 3.11."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from timing import measure_rounds, measure_seconds, print_results, read_job, select_fastest
from torch.nn import functional

warnings.simplefilter("ignore")

JOB = read_job()
SETTINGS = JOB["settings"]
IS_ON_GPU = JOB["device"] == "GPU"
if IS_ON_GPU:
    torch.set_float32_matmul_precision("high")  # TF32, which is TensorFlow's default
DEVICE = "cuda" if IS_ON_GPU else "cpu"
# The graph, the examples and the initial weights that run_tfmarkov.py wrote.
INPUTS = {name: torch.from_numpy(array).to(DEVICE) for name, array in np.load(JOB["inputs_path"]).items()}
EDGE_INDEX = torch.stack([INPUTS["source"], INPUTS["target"]])
NUM_NODES = int(INPUTS["num_nodes"])
FEATURE_LAYOUTS = ("coo", "csr") if JOB["data"] == "cora" else ("dense",)
if IS_ON_GPU and JOB["data"] == "cora":
    FEATURE_LAYOUTS += ("dense",)


def copy_parameter(name: str) -> torch.nn.Parameter:
    """Return a trainable copy of `INPUTS[name]`."""
    return torch.nn.Parameter(INPUTS[name].clone())


def prepare_features(layout: str) -> torch.Tensor:
    """Return the scaled features in `layout`, which is "csr", "coo" or "dense"."""
    features = INPUTS["features"]
    if SETTINGS.get("feature_scaling") == "length":
        features = functional.normalize(features)
    if layout == "csr":
        return features.to_sparse_csr()
    if layout == "coo":
        return features.to_sparse()
    return features


def apply_input_dropout(features: torch.Tensor, training: bool) -> torch.Tensor:
    """Apply dropout to the stored values of `features`."""
    if not (training and SETTINGS["input_dropout"]):
        return features
    if features.layout == torch.strided:
        return functional.dropout(features, SETTINGS["input_dropout"])
    values = functional.dropout(features.values(), SETTINGS["input_dropout"])
    if features.layout == torch.sparse_csr:
        return torch.sparse_csr_tensor(
            features.crow_indices(), features.col_indices(), values, features.shape
        )
    return torch.sparse_coo_tensor(features.indices(), values, features.shape, is_coalesced=True)


def compute_loss(model: torch.nn.Module) -> torch.Tensor:
    """Return the cross-entropy of the training nodes. A model of a subgraph has them in `output_rows`."""
    rows = getattr(model, "output_rows", INPUTS["train_examples"])
    return functional.cross_entropy(model()[rows], INPUTS["train_labels"])


def make_train_step(model: torch.nn.Module) -> Callable[[], None]:
    """Return a function that takes one step of fused Adam on all training nodes."""
    optimizer = torch.optim.Adam(
        model.to(DEVICE).parameters(), SETTINGS["learning_rate"], weight_decay=SETTINGS["l2"], fused=True
    )

    def run_train_step() -> None:
        optimizer.zero_grad()
        compute_loss(model.train()).backward()
        optimizer.step()

    return run_train_step


def benchmark_fastest_model(
    factories: Sequence[Callable[[], torch.nn.Module]], inference_models: Sequence[torch.nn.Module] = ()
) -> None:
    """Time inference and an epoch, each with the fastest of several equivalent models.

    Args:
        factories: Functions that each return an untrained model.
        inference_models: Models that output all nodes, if the models of `factories` do not.
    """
    with torch.no_grad():
        initial_loss = compute_loss(factories[0]().to(DEVICE).eval()).item()
        models = inference_models or [make_model() for make_model in factories]
        inference = measure_rounds(select_fastest([model.to(DEVICE).eval() for model in models]))
        del models  # they must not count toward the peak memory of training
    factory_by_step = {make_train_step(make_model()): make_model for make_model in factories}
    make_model = factory_by_step[select_fastest(list(factory_by_step))]
    if JOB["kind"] in ("scores", "states"):
        # The solver needs more iterations as training proceeds, so each round starts from the initial
        # weights and has as many epochs as in run_tfmarkov.py.
        epoch = [measure_seconds(make_train_step(make_model()), JOB["epochs"]) for _ in range(2)]
    else:
        epoch = measure_rounds(make_train_step(make_model()))
    print_results(initial_score=initial_loss, inference=inference, epoch=epoch, multi_step=epoch)
