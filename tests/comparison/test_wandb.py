import itertools
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import hydra
import numpy as np
import pytest
import wandb
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from made_up_runs import ORIGINAL
from support import ROOT

import toposom
from toposom.cli import main
from toposom.experiment.config.instantiation import make_backbone
from toposom.experiment.config.presets import backbone_spec
from toposom.experiment.tracking.dashboard import logged_config


def compose(overrides):
    with hydra.initialize_config_module("toposom.conf", version_base="1.3"):
        return hydra.compose("train", overrides, return_hydra_config=True)


@pytest.mark.parametrize("path", sorted((ROOT / "sweeps").glob("*.yaml")), ids=lambda p: p.stem)
def test_wandb_sweeps_ask_what_their_experiments_ask_with_one_map_a_job(path):
    sweep = yaml.safe_load(path.read_text())
    fixed = [part for part in sweep["command"] if "=" in part]
    choices = [[f"{k}={v}" for v in each["values"]] for k, each in sweep["parameters"].items()]
    for overrides in itertools.zip_longest(*choices):
        config = compose([*fixed, *filter(None, overrides)])
        assert (config.images.name, config.layer != "all") == ("photos", True)
    experiment = compose([f"experiment=compare_{path.stem}"])
    lines = [f"{key}={value}" for key, value in experiment.hydra.sweeper.params.items()]
    parsed = OverridesParser.create().parse_overrides(lines)
    asked = [[f"{o.key_or_group}={v}" for v in o.sweep_string_iterator()] for o in parsed]
    if path.stem == "layers":
        blocks = make_backbone(replace(backbone_spec("resnet18"), pretrained=False)).blocks()
        asked.insert(0, [f"layer={name}" for name in blocks])
    assert asked == choices


def test_only_seeds_share_a_condition():
    record = ORIGINAL.record()
    others = [
        replace(record, config=record.config | {"layer": "other"}),
        replace(record, config=record.config | {"readout": "dot"}),
        replace(record, digests=record.digests | {"stimuli.folder": "other"}),
    ]
    seed = replace(record, config=record.config | {"seed": 1, "wandb": {"name": "x"}})
    names = [logged_config(each)["toposom"]["condition"] for each in (seed, record, *others)]
    assert (names[0] == names[1], len(set(names))) == (True, 4)


@pytest.fixture
def service(monkeypatch, tmp_path):
    """A loopback stand-in for W&B's server, which gives `answer` when a view is saved."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = 200, {"data": {"viewer": {"id": "1", "entity": "lab", "flags": "{}"}}}
            if "upsertView" in request["query"] or served.answer[0] == 401:
                served.saved, (status, body) = request.get("variables"), served.answer
            content = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{served.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for variable in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR"):
            monkeypatch.setenv(variable, str(tmp_path / variable))
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        wandb.teardown()
        yield served
        wandb.teardown()
        served.shutdown()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("status", "cause"), [(403, "permission denied"), (401, "bad key")])
def test_a_refused_dashboard_gives_the_cause(service, status, cause):
    """W&B's own client, against a mock of its server."""
    service.answer = status, {"errors": [{"message": cause}]}
    with pytest.raises(SystemExit, match=f"lab/toposom .*{cause}"):
        main(["dashboard", "--entity", "lab"])


@pytest.mark.filterwarnings("ignore")
def test_the_saved_workspace_has_depth_and_averages_only_seeds(service, capsys):
    view = {"id": "1", "name": "nw-abc-v", "updatedAt": "2026-01-01T00:00:00"}
    service.answer = 200, {"data": {"upsertView": {"view": view, "inserted": True}}}
    main(["dashboard", "--entity", "lab"])
    assert "/lab/toposom?nw=abc" in capsys.readouterr().out
    sections = json.loads(service.saved["spec"])["section"]["panelBankConfig"]["sections"]
    panels = [panel["config"] for section in sections for panel in section["panels"]]
    axes = {(panel.get("xAxis"), panel.get("yAxis")) for panel in panels}
    assert ("config:toposom.value.depth", "summary:scorecard/cortex_layout") in axes
    assert {panel.get("groupBy") for panel in panels} - {None, "None"} == {
        "toposom.value.condition"
    }


@toposom.benchmark()
def loudness(responses, labels, sheet):
    return responses.mean()


@pytest.mark.filterwarnings("ignore")
def test_the_workspace_shows_the_users_benchmarks_in_the_runs_it_is_given(service):
    view = {"id": "1", "name": "nw-abc-v", "updatedAt": "2026-01-01T00:00:00"}
    service.answer = 200, {"data": {"upsertView": {"view": view, "inserted": True}}}
    responses, labels = np.random.default_rng(0).normal(size=(8, 12)), ["a", "b"] * 4
    own = ["analyses=[]", f"+analyses.loudness._target_={__name__}.loudness", "figures=false"]
    positions = toposom.Sheet.grid(3, 4).positions
    toposom.evaluate(responses, positions, labels=labels, overrides=own, folder="runs/one")
    main(["dashboard", "--entity", "lab"])
    assert "scorecard/loudness" not in service.saved["spec"]
    main(["dashboard", "runs", "--entity", "lab"])
    assert "summary:scorecard/loudness" in service.saved["spec"]
