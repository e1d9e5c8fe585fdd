"""What a job reports about its device, and about that device's memory."""

import os
import warnings

import pytest
import tensorflow as tf

from tfmarkov.cli import data_commands
from tfmarkov.ops import devices
from tfmarkov.training.gpu_warning import warn_about_unusable_gpu

HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
QUICK_TRAINING = "train karate --markov none --epochs 1"
requires_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")


@pytest.fixture
def install_driver_tool(tmp_path, monkeypatch):
    """A function that makes a shell script the only `nvidia-smi`, while TensorFlow lists no GPU."""

    def install_driver_tool(script):
        path = tmp_path / "nvidia-smi"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    if os.name != "posix":
        pytest.skip("needs a POSIX shell")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [])
    warn_about_unusable_gpu.cache_clear()
    return install_driver_tool


@pytest.fixture
def raise_in_command(monkeypatch):
    """A function that makes `inspect` raise an error on a GPU."""

    def raise_in_command(error):
        def raise_error(options):
            raise error

        monkeypatch.setattr(data_commands, "run_inspect", raise_error)

    monkeypatch.setattr(devices, "is_gpu_selected", lambda: True)
    monkeypatch.setattr(devices, "get_device_name", lambda: "GPU (NVIDIA T4)")
    return raise_in_command


@pytest.mark.parametrize("command", [QUICK_TRAINING, "depth karate --markov none --epochs 1 --depths 1"])
def test_job_prints_and_records_its_device(run_command, command):
    result = run_command(f"{command} --json")
    device = result.parse_json()["device"]
    assert device.startswith("GPU (NVIDIA ") if HAS_GPU else device == "CPU"
    assert f"Device: {device}\n" in result.stderr


def test_unusable_card_is_reported_once(run_command, install_driver_tool):
    install_driver_tool("echo NVIDIA T4")
    assert "warning: TensorFlow cannot use this machine's NVIDIA T4" in run_command(QUICK_TRAINING).stderr
    assert "NVIDIA T4" not in run_command(QUICK_TRAINING).stderr


@pytest.mark.parametrize(
    ("script", "visible_devices"),
    [
        (None, "0"),
        ("echo No devices were found; exit 6", "0"),
        ("echo NVIDIA T4", "-1"),
        ("echo NVIDIA T4", ""),
    ],
    ids=["no driver", "no card", "hidden by -1", "hidden by an empty list"],
)
def test_absent_or_hidden_card_is_not_reported(script, visible_devices, install_driver_tool, monkeypatch):
    if script:
        install_driver_tool(script)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_about_unusable_gpu()
    assert caught == []


def test_job_that_exceeds_the_gpu_memory_is_refused(run_command, monkeypatch):
    monkeypatch.setattr(devices, "get_gpu_memory_limit", lambda: 1e8)
    assert "may use 0.1 GB on the GPU." in run_command(QUICK_TRAINING, 2).stderr


@pytest.mark.parametrize(
    "error",
    [
        tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor by allocator GPU_0_bfc"),
        tf.errors.ResourceExhaustedError(None, None, "Out of memory while trying to allocate 800 bytes."),
        tf.errors.InternalError(None, None, "Failed copying input tensor: Dst tensor is not initialized."),
    ],
    ids=["kernel", "xla", "copy"],
)
def test_failed_allocation_on_a_gpu_names_the_device(error, run_command, raise_in_command):
    raise_in_command(error)
    message = run_command("inspect karate", 1).stderr
    assert message.startswith("tfmarkov: system error: out of memory on the GPU (NVIDIA T4).")


def test_other_exhausted_resource_is_not_reported_as_memory(run_command, raise_in_command):
    raise_in_command(tf.errors.ResourceExhaustedError(None, None, "Too many open files"))
    with pytest.raises(tf.errors.ResourceExhaustedError):
        run_command("inspect karate")


@pytest.mark.parametrize("device", ["CPU", pytest.param("GPU", marks=[pytest.mark.gpu, requires_gpu])])
def test_real_failed_allocation_is_reported(device, run_command, monkeypatch):
    monkeypatch.setattr(data_commands, "run_inspect", lambda _: tf.random.uniform([2**24, 2**24]))
    with tf.device(device):
        message = run_command("inspect karate", 1).stderr
    assert message.startswith("tfmarkov: system error: out of memory")
    assert ("GPU" in message) == (device == "GPU")


@pytest.mark.gpu
@requires_gpu
def test_gpu_memory_limit_is_that_of_a_card():
    assert 1e8 < devices.get_gpu_memory_limit() < 1e12
