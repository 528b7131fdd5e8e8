import pytest

from tests.serving.models import write_model
from tests.serving.running import Server

CONFIG = """
model_config_list {
  config {
    name: "m" base_path: "m" model_platform: "tensorflow"
    model_version_policy { all {} }
    version_labels { key: "stable" value: 7 }
    version_labels { key: "a b" value: 123 }
    version_labels { key: "later" value: 200 }
  }
  config { name: "team/digits" base_path: "%s" }
}
"""


@pytest.fixture(scope="package")
def server(tmp_path_factory, digits):
    """Version 7 of `m` adds 1 to half of `x`, and version 123 adds 2. Requests may hold 2 MB."""
    home = tmp_path_factory.mktemp("served")
    write_model(home / "m" / "7", offset=1)
    write_model(home / "m" / "00000123", offset=2)
    (home / "models.config").write_text(CONFIG % (digits / "model"))
    (home / "monitoring.config").write_text("prometheus_config { enable: true }")
    files = [f"--model_config_file={home}/models.config"]
    files += [f"--monitoring_config_file={home}/monitoring.config"]
    with Server(*files, "--max_request_bytes=2M") as running:
        yield running
