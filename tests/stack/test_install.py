import json

import pytest

from tests.stack.services import ROOT, UV, output_of
from tests.traffic.exports import RECORDINGS

pytestmark = pytest.mark.stack


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_run_and_ingest_work_installed_outside_the_checkout(tmp_path, project, source):
    package = f"repairwatch @ git+{ROOT.as_uri()}"
    if source == "wheel":
        output_of(UV, "build", "--out-dir", tmp_path / "dist", ROOT)  # by way of the sdist, which heeds .gitignore
        [package] = (tmp_path / "dist").glob("*.whl")
    output_of(UV, "venv", "env", cwd=tmp_path)
    output_of(UV, "pip", "install", "-p", "env", package, cwd=tmp_path)
    command = tmp_path / "env" / "bin" / "repairwatch"
    demo = json.loads(output_of(command, "demo", "--json", "--keep", "kept", cwd=tmp_path))
    assert demo["targets"][0]["drift"]["exhaustion"] == "drifting"
    output_of(command, "report", "-o", "report.html", cwd=tmp_path / "kept")
    assert "<svg" in (tmp_path / "kept" / "report.html").read_text("utf-8")
    assert "grafana" in output_of(command, "dashboards", cwd=tmp_path)
    output_of(command, "run", cwd=project.setup(30).folder)
    output_of(command, "export", "-o", "main.jsonl", cwd=project.folder)
    gated = json.loads(output_of(command, "run", "--against", "main.jsonl", "--json", cwd=project.folder))
    assert (gated["targets"][0]["valid"], gated["targets"][0]["against"]["passed"]) == (30, True)

    (service := tmp_path / "service").mkdir()
    traces = RECORDINGS / "openinference.jsonl"
    output_of(command, "init", "--from-traffic", traces, cwd=service)
    ingested = json.loads(output_of(command, "ingest", traces, "--json", cwd=service))
    assert (sum(target["calls"] for target in ingested["targets"]), ingested["unmatched"]) == (9, 1)
