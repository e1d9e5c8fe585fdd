"""Several devices and several workers. Workers listen on every interface, so they get a private network."""

import pytest

from tests.helpers import run_python
from tests.runs.directories import list_names, run_python_unshared

pytestmark = pytest.mark.slow


def test_two_devices_match_the_update_of_one():
    code = "from tests.training.distributed_jobs import run_on_two_devices; run_on_two_devices()"
    assert "updates match" in run_python(code)


def test_two_workers_match_the_update_of_one_device_and_resume_after_a_kill(tmp_path):
    code = "import sys; from tests.training.distributed_jobs import run_cluster; run_cluster(sys.argv[1])"
    process = run_python_unshared(["--map-root-user", "--net"], code, tmp_path)
    assert process.stdout.count("updates match") == 2
    assert process.stderr.count("Resuming after epoch") == 2
    assert list_names(tmp_path / "serving") == ["1"]
