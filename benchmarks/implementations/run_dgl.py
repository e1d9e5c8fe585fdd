"""Times one case of speed.py with DGL. The syntax must be valid in Python 3.11.

It uses sparse features, a graph that is normalized once, and fused Adam.
"""

import functools

import dgl
import torch
from dgl import function
from dgl.nn import RelGraphConv
from torch.nn import functional
from torch_common import (
    EDGE_INDEX,
    FEATURE_LAYOUTS,
    INPUTS,
    JOB,
    NUM_NODES,
    SETTINGS,
    apply_input_dropout,
    benchmark_fastest_model,
    copy_parameter,
    prepare_features,
)


class GCN(torch.nn.Module):
    """A two-layer GCN."""

    def __init__(self, feature_layout: str) -> None:
        super().__init__()
        self.graph = dgl.add_self_loop(dgl.graph(tuple(EDGE_INDEX), num_nodes=NUM_NODES))
        self.features = prepare_features(feature_layout)
        self.degree_scale = self.graph.in_degrees()[:, None] ** -0.5
        self.input_kernel = copy_parameter("input_kernel")
        self.output_kernel = copy_parameter("output_kernel")
        width, num_classes = self.output_kernel.shape
        self.input_bias = torch.nn.Parameter(torch.zeros(width))
        self.output_bias = torch.nn.Parameter(torch.zeros(num_classes))

    def propagate_states(self, states: torch.Tensor) -> torch.Tensor:
        """Multiply `states` by the symmetrically normalized adjacency."""
        return self.degree_scale * dgl.ops.copy_u_sum(self.graph, self.degree_scale * states)

    def forward(self) -> torch.Tensor:
        state = apply_input_dropout(self.features, self.training) @ self.input_kernel
        state = (self.propagate_states(state) + self.input_bias).relu()
        state = functional.dropout(state, SETTINGS["dropout"], self.training)
        return self.propagate_states(state @ self.output_kernel) + self.output_bias


class RGCN(torch.nn.Module):
    """A two-layer R-GCN on the edges within two hops of `output_nodes`.

    DGL has no R-GCN layer for one-hot inputs, so the first layer gathers an embedding for each edge.
    """

    def __init__(self, output_nodes: torch.Tensor) -> None:
        super().__init__()
        # The kernels are those of the relations, then of their inverses, and last of the self-loop.
        num_kernels, width, num_classes = INPUTS["output_kernel"].shape
        self_loops = torch.arange(NUM_NODES).repeat(2, 1)
        source, target = torch.cat([EDGE_INDEX, EDGE_INDEX.flip(0), self_loops], 1)
        inverse_types = INPUTS["relation"] + num_kernels // 2
        self_loop_types = torch.full((NUM_NODES,), num_kernels - 1)
        edge_type = torch.cat([INPUTS["relation"], inverse_types, self_loop_types])
        _, group_indices, group_sizes = torch.unique(
            edge_type * NUM_NODES + target, return_inverse=True, return_counts=True
        )

        self.hops = []  # each layer's graph, edge types and edge normalization
        required_nodes = output_nodes
        for _ in range(2):
            edges = torch.isin(target, required_nodes).nonzero()[:, 0]
            required_nodes = source[edges]
            edges = edges[edge_type[edges].argsort()]
            graph = dgl.graph((source[edges], target[edges]), num_nodes=NUM_NODES)
            self.hops.insert(0, (graph, edge_type[edges], 1 / group_sizes[group_indices[edges], None]))

        input_graph, input_types, _ = self.hops[0]
        keys = INPUTS["embedding_keys"]
        edge_keys = input_types * NUM_NODES + input_graph.edges()[0]
        self.embedding_rows = torch.searchsorted(keys, edge_keys).clamp(max=len(keys) - 1)
        self.input_kernel = copy_parameter("input_kernel")
        self.input_bias = torch.nn.Parameter(torch.zeros(width))
        self.output_layer = RelGraphConv(width, num_classes, num_kernels, self_loop=False)
        self.output_layer.linear_r.W.data = INPUTS["output_kernel"].clone()

    def forward(self) -> torch.Tensor:
        input_graph, _, input_norm = self.hops[0]
        input_graph.edata["message"] = input_norm * self.input_kernel.index_select(0, self.embedding_rows)
        input_graph.update_all(function.copy_e("message", "m"), function.sum("m", "state"))
        state = (input_graph.ndata["state"] + self.input_bias).relu()
        output_graph, output_types, output_norm = self.hops[1]
        return self.output_layer(output_graph, state, output_types, output_norm, presorted=True)


def main() -> None:
    if JOB["kind"] == "rgcn":
        make_training_model = functools.partial(RGCN, INPUTS["train_examples"])
        benchmark_fastest_model([make_training_model], [RGCN(torch.arange(NUM_NODES))])
    else:
        benchmark_fastest_model([functools.partial(GCN, layout) for layout in FEATURE_LAYOUTS])


if __name__ == "__main__":
    main()
