import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from tfmarkov.serving import create_app


@pytest.fixture
def client(run_directory):
    with TestClient(create_app(run_directory, poll_interval_seconds=0.02)) as client:
        yield client


def request_version(client):
    tensor = {"name": "node_id", "shape": [1], "datatype": "BYTES", "data": ["a"]}
    response = client.post("/v2/models/tfmarkov/infer", json={"inputs": [tensor]})
    assert response.status_code == 200
    return int(response.json()["model_version"])


def publish_version(run_directory, version):
    staging_directory = shutil.copytree(run_directory / "serving/1", run_directory / "staging")
    staging_directory.rename(run_directory / "serving" / str(version))


def test_reload_drops_no_request(client, run_directory):
    def collect_versions():
        versions = [request_version(client)]
        while versions[-1] != 10 and len(versions) < 5000:
            versions.append(request_version(client))
        return versions

    with ThreadPoolExecutor(3) as executor:
        futures = [executor.submit(collect_versions) for _ in range(3)]
        publish_version(run_directory, 10)
    assert {version for future in futures for version in future.result()} == {1, 10}


def test_broken_version_is_logged_and_loaded_after_repair(client, run_directory, wait_until, caplog):
    (run_directory / "serving/2").mkdir()
    (run_directory / "serving/2/saved_model.pb").write_bytes(b"truncated")
    wait_until(lambda: "Cannot load version 2" in caplog.text)
    assert request_version(client) == 1
    shutil.copytree(run_directory / "serving/1", run_directory / "serving/2", dirs_exist_ok=True)
    assert wait_until(lambda: request_version(client) == 2)


def test_removing_newest_version_rolls_back(client, run_directory, wait_until):
    publish_version(run_directory, 2)
    wait_until(lambda: request_version(client) == 2)
    (run_directory / "serving/2").rename(run_directory / "removed")
    assert wait_until(lambda: request_version(client) == 1)


def test_startup_selects_highest_loadable_version(run_directory):
    publish_version(run_directory, 9)
    publish_version(run_directory, 10)
    (run_directory / "serving/11").mkdir()
    with TestClient(create_app(run_directory)) as client:
        assert request_version(client) == 10
