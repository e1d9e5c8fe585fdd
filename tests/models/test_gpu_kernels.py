"""The ops of training, and the floating-point ops of serving, have GPU kernels. No GPU is needed."""

import pytest
import tensorflow as tf

from tests.models.gpu_agreement import ARCHITECTURES, make_graph
from tests.models.gpu_kernels import FLOAT_DTYPES, find_host_ops, requires_gpu_kernels
from tests.models.variants import VARIANTS, train_model
from tfmarkov.function_cache import BufferedFunction
from tfmarkov.models import MODEL_CLASSES
from tfmarkov.ops import devices

pytestmark = requires_gpu_kernels


def list_step_functions(model):
    """Return the concrete functions that `model` has traced, except the one that resets its metrics."""
    functions = []
    for (name, _), function in model.functions._functions.items():
        if not isinstance(function, BufferedFunction):
            functions += function._list_all_concrete_functions()
        elif name != "reset":
            functions.append(function.concrete_function)
    assert functions
    return functions


def find_all_ops_without_gpu_kernel(functions):
    return set().union(*(find_host_ops(function, FLOAT_DTYPES) for function in functions))


def test_check_finds_an_op_without_a_gpu_kernel():
    function = tf.function(lambda: tf.sparse.softmax(tf.sparse.eye(2)).values).get_concrete_function()
    assert find_host_ops(function) == {"SparseSoftmax"}


def test_check_finds_integer_ops_that_run_on_the_host():
    function = tf.function(lambda x: tf.unstack(tf.math.invert_permutation(x)))
    concrete_function = function.get_concrete_function(tf.TensorSpec([3], tf.int64))
    assert find_host_ops(concrete_function) == {"InvertPermutation", "Unpack"}


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("task", MODEL_CLASSES)
def test_steps_for_a_gpu_compute_no_index_on_the_host(task, architecture, monkeypatch):
    monkeypatch.setattr(devices, "is_gpu_selected", lambda: True)
    model = MODEL_CLASSES[task](make_graph(task, num_relations=2), width=8, **ARCHITECTURES[architecture])
    model.compile(jit_compile=False)
    model.fit(*model.graph.train, validation_data=model.graph.test, verbose=0)
    assert set().union(*map(find_host_ops, list_step_functions(model))) == set()


def test_ops_of_steps_have_gpu_kernels(trained):
    trained.model.evaluate(*trained.model.graph.test, verbose=0)
    assert find_all_ops_without_gpu_kernel(list_step_functions(trained.model)) == set()


def test_ops_of_signatures_have_gpu_kernels(trained):
    assert find_all_ops_without_gpu_kernel(trained.saved_model.signatures.values()) == set()


def test_keras_does_not_compile_its_own_steps(trained):
    assert trained.model.jit_compile is False
    assert not trained.model.supports_jit


@pytest.mark.slow
@pytest.mark.parametrize("name", ["states", "blocks", "rgcn", "rgcn-equilibrium"])
def test_ops_of_optional_settings_have_gpu_kernels(name):
    graph, settings = VARIANTS[name]
    model = train_model(graph, 1, **settings)
    module = model.head.build_serving_module(graph)
    request_function = module.get_signatures()["predict_graph"]
    assert find_all_ops_without_gpu_kernel([*list_step_functions(model), request_function]) == set()
