import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

# Two test processes share the cores, and spinning threads would slow both.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
for variable in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_BASE_URL"):
    os.environ.pop(variable, None)
# The tests may run inside a cluster's job, whose ranks are not theirs.
RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID")
for variable in list(os.environ):
    if variable in RANKS or variable.startswith(("SLURM_", "MASTER_")):
        del os.environ[variable]

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402
from support import make_lab  # noqa: E402

from toposom.data.catalog import CATALOG  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
PUBLISHED = Path(os.environ.get("TOPOSOM_DATA") or "missing").absolute()


def pytest_configure(config):
    # Lightning's tips depend on the machine: an unused `srun`, an idle GPU, or many cores.
    tips = "pytorch_lightning.utilities.warnings.PossibleUserWarning"
    config.addinivalue_line("filterwarnings", f"ignore::{tips}")


def pytest_collection_modifyitems(items):
    # Started last, a long test would leave the other process idle.
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPOSOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TOPOSOM_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "wandb-data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def published(monkeypatch):
    """The folder of the published sets."""
    if not all((PUBLISHED / name).is_dir() for name in CATALOG.keys() - {"floc_full"}):
        pytest.skip("TOPOSOM_DATA does not hold the published sets")
    monkeypatch.setenv("TOPOSOM_DATA", str(PUBLISHED))
    return PUBLISHED


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return make_lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture
def command(monkeypatch):
    """Runs train or evaluate in this process, and returns its exit status."""
    from toposom.experiment import entry

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [f"{name}.py", *map(str, arguments)])
        try:
            getattr(entry, name)()
        except SystemExit as stop:
            return stop.code
        return 0

    return run


@pytest.fixture
def server(monkeypatch):
    """A loopback server of `files`. `cut` holds how many answers for a path stop halfway.

    A path whose content is None gets no answer.
    """
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests.append(self.path)
            if self.path not in served.files:
                self.send_error(404)
                return
            content = served.files[self.path]
            if content is None:
                self.rfile.read()  # Until the client hangs up.
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if served.cut.get(self.path):
                served.cut[self.path] -= 1
                content = content[: len(content) // 2]
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 32

    with Server(("127.0.0.1", 0), Handler) as served:
        served.files, served.cut, served.requests = {}, {}, []
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        yield served
        served.shutdown()
