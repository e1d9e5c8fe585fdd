"""Times one case of speed.py with PyTorch Geometric. The syntax must be valid in Python 3.11.

It uses PyG's fastest stock settings: sparse features, an adjacency that is normalized once, fused Adam,
and for R-GCN only the two-hop subgraph of the training nodes. Where PyG has several equivalent options,
it times each and reports the fastest.
"""

import functools
import itertools
from collections.abc import Callable

import torch
from timing import measure_seconds, print_results
from torch.nn import functional
from torch_common import (
    DEVICE,
    EDGE_INDEX,
    FEATURE_LAYOUTS,
    INPUTS,
    IS_ON_GPU,
    JOB,
    NUM_NODES,
    SETTINGS,
    apply_input_dropout,
    benchmark_fastest_model,
    copy_parameter,
    make_train_step,
    prepare_features,
)
from torch_geometric.nn import APPNP, FastRGCNConv, GCNConv, RGCNConv, SimpleConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import k_hop_subgraph, to_torch_csr_tensor
from torchdeq import get_deq

GRAPH_LAYOUTS = ("coo", "csr") if JOB["data"] == "cora" or IS_ON_GPU else ("csr",)


def make_solver(method: str, tolerance: float) -> torch.nn.Module:
    """Return a torchdeq solver with implicit gradients, whose relative error is at most `tolerance`."""
    residual_tolerance = tolerance * (1 - SETTINGS["beta"])
    return get_deq(
        ift=True,
        f_solver=method,
        b_solver=method,
        f_stop_mode="rel",
        b_stop_mode="rel",
        f_tol=residual_tolerance,
        b_tol=residual_tolerance,
        f_max_iter=200,
        b_max_iter=200,
    )


class GCN(torch.nn.Module):
    """A two-layer GCN or, if the job's kind is "scores" or "states", the equilibrium in that layout."""

    def __init__(self, feature_layout: str, graph_layout: str, solver_method: str) -> None:
        super().__init__()
        edge_index, edge_weight = gcn_norm(EDGE_INDEX, num_nodes=NUM_NODES)
        if graph_layout == "csr":
            self.graph = (to_torch_csr_tensor(edge_index.flip(0), edge_weight, (NUM_NODES, NUM_NODES)),)
        else:
            self.graph = (edge_index, edge_weight)
        self.features = prepare_features(feature_layout)
        self.input_kernel = copy_parameter("input_kernel")
        self.input_bias = torch.nn.Parameter(torch.zeros(SETTINGS["width"]))
        self.propagation = SimpleConv()
        self.output_layer = GCNConv(*INPUTS["output_kernel"].shape, normalize=False)
        self.output_layer.lin.weight.data = INPUTS["output_kernel"].T.clone()
        if JOB["kind"] != "gcn":
            self.transitions = copy_parameter("transitions")
            self.training_solver = make_solver(solver_method, SETTINGS["training_tolerance"])
            self.inference_solver = make_solver(solver_method, SETTINGS["tolerance"])

    def solve_equilibrium(
        self, initial_state: torch.Tensor, activation: Callable[[torch.Tensor], torch.Tensor]
    ) -> torch.Tensor:
        """Return the fixed point of `Z = activation(beta P Z M + (1 - beta) initial_state)`."""
        transition_matrix = SETTINGS["beta"] * self.transitions.softmax(1)
        teleport_term = (1 - SETTINGS["beta"]) * initial_state

        def update_state(state: torch.Tensor) -> torch.Tensor:  # torchdeq needs a batch axis, here of size 1
            return activation(self.propagation(state[0], *self.graph) @ transition_matrix + teleport_term)[
                None
            ]

        solver = self.training_solver if self.training else self.inference_solver
        states, _ = solver(update_state, initial_state.detach()[None])
        return states[-1][0]

    def forward(self) -> torch.Tensor:
        state = apply_input_dropout(self.features, self.training) @ self.input_kernel
        if JOB["kind"] != "scores":
            state = self.propagation(state, *self.graph)
        if JOB["kind"] == "states":
            state = self.solve_equilibrium(state, torch.relu)
        state = functional.dropout((state + self.input_bias).relu(), SETTINGS["dropout"], self.training)
        if JOB["kind"] == "scores":
            logits = self.output_layer.lin(state) + self.output_layer.bias
            return self.solve_equilibrium(logits, lambda values: values)
        return self.output_layer(state, *self.graph)


class RGCN(torch.nn.Module):
    """A two-layer R-GCN on the two-hop subgraph of `output_nodes`.

    The first layer is `FastRGCNConv`, which is many times faster than `RGCNConv` on one-hot inputs.
    """

    def __init__(self, output_layer_class: type, output_nodes: torch.Tensor) -> None:
        super().__init__()
        # The kernels are those of the relations, then of their inverses, and last of the self-loop.
        num_kernels, width, num_classes = INPUTS["output_kernel"].shape
        edge_index = torch.cat([EDGE_INDEX, EDGE_INDEX.flip(0)], 1)
        edge_type = torch.cat([INPUTS["relation"], INPUTS["relation"] + num_kernels // 2])
        nodes, edge_index, self.output_rows, edge_mask = k_hop_subgraph(
            output_nodes, 2, edge_index, relabel_nodes=True, num_nodes=NUM_NODES, directed=True
        )
        edge_type = edge_type[edge_mask]
        order = edge_type.argsort()
        self.graph = (edge_index[:, order], edge_type[order])

        embeddings = torch.zeros(num_kernels * NUM_NODES, width, device=DEVICE)
        embeddings = embeddings.index_copy(0, INPUTS["embedding_keys"], INPUTS["input_kernel"])
        input_kernels = embeddings.view(num_kernels, NUM_NODES, width)[:, nodes]
        self.input_layer = FastRGCNConv(len(nodes), width, num_kernels - 1, is_sorted=True)
        self.output_layer = output_layer_class(width, num_classes, num_kernels - 1, is_sorted=True)
        for layer, kernels in (
            (self.input_layer, input_kernels),
            (self.output_layer, INPUTS["output_kernel"]),
        ):
            layer.weight.data = kernels[:-1].clone()
            layer.root.data = kernels[-1].clone()

    def forward(self) -> torch.Tensor:
        state = self.input_layer(None, *self.graph).relu()
        return self.output_layer(state, *self.graph)


class UncachedGCN(torch.nn.Module):
    """A two-layer GCN that normalizes the adjacency in each call."""

    def __init__(self, feature_layout: str, graph_layout: str) -> None:
        super().__init__()
        self.features = prepare_features(feature_layout)
        self.graph = to_torch_csr_tensor(EDGE_INDEX.flip(0)) if graph_layout == "csr" else EDGE_INDEX
        self.input_layer = GCNConv(*INPUTS["input_kernel"].shape)
        self.output_layer = GCNConv(*INPUTS["output_kernel"].shape)
        self.input_layer.lin.weight.data = INPUTS["input_kernel"].T.clone()
        self.output_layer.lin.weight.data = INPUTS["output_kernel"].T.clone()

    def forward(self) -> torch.Tensor:
        state = self.input_layer(self.features, self.graph).relu()
        state = functional.dropout(state, SETTINGS["dropout"], self.training)
        return self.output_layer(state, self.graph)


class APPNPNetwork(torch.nn.Module):
    """A two-layer perceptron, followed by ten steps of personalized PageRank."""

    def __init__(self) -> None:
        super().__init__()
        self.features = prepare_features("coo")
        self.graph = to_torch_csr_tensor(EDGE_INDEX.flip(0))
        self.input_layer = torch.nn.Linear(self.features.shape[1], SETTINGS["width"])
        self.output_layer = torch.nn.Linear(SETTINGS["width"], int(INPUTS["train_labels"].max()) + 1)
        self.propagation = APPNP(10, 1 - SETTINGS["beta"], cached=True)

    def forward(self) -> torch.Tensor:
        features = apply_input_dropout(self.features, self.training)
        state = (features @ self.input_layer.weight.T + self.input_layer.bias).relu()
        state = functional.dropout(state, SETTINGS["dropout"], self.training)
        return self.propagation(self.output_layer(state), self.graph)


def train_to_accuracy(seed: int) -> bool:
    """Train APPNP, and return whether it reaches the job's `target_accuracy` within 300 epochs."""
    torch.manual_seed(seed)
    model = APPNPNetwork()
    run_train_step = make_train_step(model)
    for _ in range(300):
        run_train_step()
        with torch.no_grad():
            predictions = model.eval()()[INPUTS["validation_examples"]].argmax(1)
        accuracy = (predictions == INPUTS["validation_labels"]).float().mean()
        if accuracy >= JOB["target_accuracy"]:
            return True
    return False


def main() -> None:
    if JOB["kind"] == "appnp":
        successes = []
        total_seconds = measure_seconds(lambda: successes.extend(map(train_to_accuracy, range(10))))
        print_results(total=[total_seconds], success_count=sum(successes))
    elif JOB["kind"] == "rgcn":
        layer_classes = (FastRGCNConv, RGCNConv)
        benchmark_fastest_model(
            [functools.partial(RGCN, layer_class, INPUTS["train_examples"]) for layer_class in layer_classes],
            [RGCN(layer_class, torch.arange(NUM_NODES, device=DEVICE)) for layer_class in layer_classes],
        )
    elif JOB["kind"] == "functional":
        variants = itertools.product(FEATURE_LAYOUTS, GRAPH_LAYOUTS)
        benchmark_fastest_model([functools.partial(UncachedGCN, *variant) for variant in variants])
    else:
        solver_methods = ["fixed_point_iter"] if JOB["kind"] == "gcn" else ["fixed_point_iter", "anderson"]
        variants = itertools.product(FEATURE_LAYOUTS, GRAPH_LAYOUTS, solver_methods)
        benchmark_fastest_model([functools.partial(GCN, *variant) for variant in variants])


if __name__ == "__main__":
    main()
