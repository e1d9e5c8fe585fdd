"""Random graphs, and dense NumPy implementations that the layers are compared with."""

import numpy as np
from scipy.linalg import block_diag


def make_random_adjacency(seed=0, num_nodes=9, num_relations=None, density=0.25):
    """Return a directed, weighted, dense adjacency matrix whose last two nodes are isolated."""
    rng = np.random.default_rng(seed)
    shape = (num_relations, num_nodes, num_nodes) if num_relations else (num_nodes, num_nodes)
    a = (rng.random(shape) < density) * rng.uniform(0.5, 2, shape)
    a[..., -2:, :] = 0
    a[..., :, -2:] = 0
    return a.astype(np.float32)


def normalize_symmetric(a):
    a = a + np.eye(len(a))
    sqrt_degrees = np.sqrt(a.sum(axis=1))
    return a / sqrt_degrees[:, None] / sqrt_degrees[None, :]


def normalize_rows(a):
    return a / np.maximum(a.sum(axis=-1, keepdims=True), 1e-300)


def add_inverse_and_self_relations(a):
    return np.concatenate([a, a.transpose(0, 2, 1), np.eye(a.shape[-1])[None]])


def normalize_for_convolution(a):
    """Return the normalized adjacency of GCN or R-GCN, always with a relation axis."""
    if a.ndim == 2:
        return normalize_symmetric(a)[None]
    return normalize_rows(add_inverse_and_self_relations(a))


def compute_relational_product(a, x, kernels):
    return np.einsum("rij,jp,rpq->iq", a, x, kernels)


def compute_gcn(layer, x, a):
    """Return the output of a `GCNConv` with a tanh activation."""
    return np.tanh(normalize_symmetric(a) @ x @ layer.kernel.numpy() + layer.bias.numpy())


def compute_rgcn(layer, x, a):
    kernels = layer.kernel.numpy()
    if layer.num_bases:
        kernels = np.einsum("rb,bpq->rpq", layer.coefficients.numpy(), kernels)
    if layer.num_blocks:
        kernels = np.stack([block_diag(*np.split(kernel, layer.num_blocks)) for kernel in kernels])
    return compute_relational_product(normalize_for_convolution(a), x, kernels) + layer.bias.numpy()


def compute_featureless(layer, x, a):
    normalized = normalize_for_convolution(a)
    num_relations, num_nodes, _ = normalized.shape
    if layer.num_bases:
        embeddings = np.einsum("rb,nbq->rnq", layer.coefficients.numpy(), layer.kernel.numpy())
    else:
        embeddings = np.zeros((num_relations * num_nodes, layer.units))
        embeddings[layer.keys.numpy()] = layer.kernel.numpy()
    embeddings = embeddings.reshape(num_relations, num_nodes, -1)
    return np.einsum("rij,rjq->iq", normalized, embeddings) + layer.bias.numpy()


def compute_positive_relu(layer, x, a):
    """Return the output of `PositiveReLU(0.3)`."""
    return np.maximum(x, 0.3)


def compute_chain(layer, x, a):
    """Iterate the explicit, column-stochastic `(N p, N p)` matrix of Petkov (2020)."""
    a = (a + np.eye(len(a)))[None] if a.ndim == 2 else add_inverse_and_self_relations(a)
    kernels = layer.transitions.numpy().reshape(len(a), x.shape[1], -1)
    kernels = kernels - kernels.min(axis=-1, keepdims=True)
    matrix = sum(np.kron(edges, kernel.T) for edges, kernel in zip(a, kernels, strict=True))
    matrix /= matrix.sum(axis=0)
    state = np.maximum(x, 0).ravel()
    mass = 1 if layer.published else len(state)
    teleport = 1 / len(state) if layer.published else mass * state / state.sum()
    for _ in range(layer.depth):
        state = layer.beta * matrix @ (mass * state / state.sum()) + (1 - layer.beta) * teleport
        state = np.maximum(state, layer.floor)
    return state.reshape(x.shape)


def compute_equilibrium(layer, x, a):
    """Return the fixed point of a `MarkovEquilibrium` in float64."""
    p = normalize_for_convolution(a.astype(float))
    if a.ndim == 3:
        p = p / p.sum(axis=(0, 2))[None, :, None]
    matrices = layer.compute_transition_matrices()
    matrices = np.eye(x.shape[1]) if matrices is None else matrices.numpy().astype(float)
    matrices = np.broadcast_to(matrices, (len(p), *matrices.shape[-2:]))
    beta = layer.beta
    floor = layer.floor
    apply_activation = {
        "none": lambda z: z,
        "relu": lambda z: np.maximum(z, 0),
        "positive_relu": lambda z: np.maximum(z, floor),
        "tanh": np.tanh,
    }[layer.activation]
    state = x.astype(float)
    for _ in range(int(np.log(1e-14) / np.log(max(beta, 0.1))) + 1):
        state = apply_activation(beta * compute_relational_product(p, state, matrices) + (1 - beta) * x)
    return state


def compute_markov_loss(states, kernels, beta, depth):
    """Iterate one chain for each relation, each with its fraction of the mass, and compare two steps."""
    states = states / states.sum()
    kernels = normalize_rows(kernels - kernels.min(axis=-1, keepdims=True))
    teleport = states.sum(axis=(1, 2), keepdims=True) / states[0].size
    steps = []
    for _ in range(depth):
        states = beta * states @ kernels + (1 - beta) * teleport
        steps.append(states)
    return 10 * states[0].size * np.abs((steps[0] - steps[-1]).sum(axis=0)).mean()
