import hashlib
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, tar_of

from toposom import InputError
from toposom.cli import main
from toposom.data.catalog import CATALOG, Source
from toposom.data.fetch import fetch
from toposom.folders import set_folder
from toposom.storage import folder_digest

FILES = {"a.jpg": np.random.default_rng(0).bytes(50_000), "b/c.jpg": b"second"}
LISTING = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in FILES.items())
MEMBERS = {f"repo-1/stimuli/{name}": data for name, data in FILES.items()} | {"repo-1/x.py": b""}
FETCH = "from pathlib import Path; from toposom.data.fetch import *; fetch({!r}, Path('sets/demo'))"
FOLDER = Path("sets/demo")


@pytest.fixture
def source(server):
    server.files["/set"] = tar_of(MEMBERS)
    digest = hashlib.sha256(LISTING.encode()).hexdigest()
    return Source(f"{server.url}/set", {"stimuli/(.+)": r"\1"}, digest)


def stored(folder=FOLDER):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_the_command_downloads_once_and_retries_a_broken_transfer(server, source, monkeypatch):
    monkeypatch.setitem(CATALOG, "floc", source)
    server.cut["/set"] = 1
    main(["fetch", "floc"])
    main(["fetch", "floc"])
    assert stored(set_folder("floc")) == FILES
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tar_of(MEMBERS)[:20_000], "damaged"),
        (tar_of(MEMBERS | {"repo-1/stimuli/a.jpg": b"other"}), "digest"),
        (tar_of(MEMBERS | {"repo-1/stimuli/../../../../out.jpg": b"x"}), "outside its folder"),
        (None, r"(?s)404.*Save that file as .*demo\.tar\.gz.*need no download"),
    ],
    ids=["truncated", "wrong digest", "escaping path", "404"],
)
def test_a_bad_download_leaves_nothing(server, source, tmp_path, content, message):
    server.files = {"/set": content} if content else {}
    with pytest.raises(InputError, match=message):
        fetch(source, FOLDER)
    assert not FOLDER.exists()
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and p.suffix != ".lock"]


def test_an_archive_put_where_the_message_says_needs_no_network(server, source):
    FOLDER.parent.mkdir()
    Path("sets/demo.tar.gz").write_bytes(tar_of(MEMBERS))
    assert stored(fetch(source, FOLDER)) == FILES
    assert not server.requests


def test_two_processes_download_once(server, source):
    both = [subprocess.Popen([sys.executable, "-c", FETCH.format(source)]) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert stored() == FILES
    assert len(server.requests) == 1


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGTERM", "full"])
@pytest.mark.parametrize("stage", ["pooch.core:hash_matches:1", "toposom.data.fetch:write_bytes:1"])
def test_an_interrupted_fetch_is_never_taken_for_the_set(source, stage, fault):
    command = [sys.executable, ROOT / "tests/interrupt.py", stage, fault, FETCH.format(source)]
    assert subprocess.run(command, capture_output=True).returncode != 0
    assert not FOLDER.exists()
    assert stored(fetch(source, FOLDER)) == FILES


UPSTREAM = {
    "photos": lambda name: f"ILSVRC2012_VAL_SET/data/{name}",
    "animacy_size": lambda name: f"stimuli/AnimacySize/{name}",
    "texforms": lambda name: f"{'Stimuli' if '/' in name else 'Analyses/Data-BrainData'}/{name}",
    "floc": lambda name: f"stimuli/{name}",
    "objects92": lambda n: (
        f"input_data/{'stimuli' if '/' in n else 'brain'}_data/92images/{Path(n).name}"
    ),
    "twins78": lambda n: (
        f"input_data/{'stimuli' if '/' in n else 'brain'}_data/78images/{Path(n).name}"
    ),
}


@pytest.mark.parametrize("name", CATALOG)
def test_the_catalog_matches_the_published_sets(published, server, name):
    assert folder_digest(published / name) == CATALOG[name].digest
    members = {
        f"top/{UPSTREAM[name](path)}": data for path, data in stored(published / name).items()
    }
    server.files["/set"] = tar_of(members | {"top/stimuli/adult/adult-31.jpg": b"not wanted"})
    fetched = fetch(replace(CATALOG[name], url=f"{server.url}/set"), FOLDER)
    assert folder_digest(fetched) == CATALOG[name].digest
