"""Grafana itself is not run. Its published TypeScript types check the dashboards instead."""

import json
import shutil
import subprocess

import pytest

from tests.stack.services import CACHE, ROOT, output_of

pytestmark = pytest.mark.stack
PANELS = {"timeseries": "TimeSeries", "stat": "Stat", "state-timeline": "StateTimeline", "table": "Table"}
PRELUDE = """
import type { Dashboard } from '@grafana/schema';
// JSON has plain strings where the types have enums.
type Loose<T> = T extends string ? `${T}` : T extends (infer U)[] ? Loose<U>[]
  : T extends object ? {[K in keyof T]: Loose<T[K]>} : T;
"""


def typed(board):
    """TypeScript that compiles only if the board, and each panel's options, fit Grafana's types."""
    lines = [PRELUDE]
    for annotation in board["annotations"].get("list", ()):  # these belong to the Prometheus plugin's types
        del annotation["expr"], annotation["titleFormat"], annotation["useValueForTime"]
    for name in PANELS.values():
        module = f"@grafana/schema/dist/esm/raw/composable/{name.lower()}/panelcfg/x/{name}PanelCfg_types.gen"
        lines.append(f"import type * as {name} from '{module}';")
    for panel in board["panels"]:
        name, defaults = PANELS[panel["type"]], panel["fieldConfig"]["defaults"]
        lines.append(f"const o{panel['id']}: Loose<Partial<{name}.Options>> = {json.dumps(panel.get('options', {}))};")
        if custom := defaults.get("custom"):
            lines.append(f"const c{panel['id']}: Loose<Partial<{name}.FieldConfig>> = {json.dumps(custom)};")
    return "\n".join([*lines, f"const board: Loose<Dashboard> = {json.dumps(board, indent=1)};"])


def test_the_dashboards_fit_grafanas_types_and_a_misspelt_key_would_not():
    folder = CACHE / "grafana-schema"
    if not (folder / "node_modules" / ".bin" / "tsc").exists():
        folder.mkdir(parents=True, exist_ok=True)
        output_of("npm", "install", "--prefix", folder, "@grafana/schema@13.2.3", "typescript@5")
    shutil.rmtree(folder / "boards", ignore_errors=True)
    (folder / "boards").mkdir()
    for path in (ROOT / "dashboards" / "grafana" / "boards").glob("*.json"):
        (folder / "boards" / f"{path.stem}.ts").write_text(typed(json.loads(path.read_text())))
    (folder / "boards" / "bad.ts").write_text(typed(json.loads(path.read_text().replace("spanNulls", "spanNuls"))))
    flags = "--noEmit --strict --skipLibCheck --module esnext --moduleResolution bundler --target es2022"
    command = ["node_modules/.bin/tsc", *flags.split(), *(folder / "boards").iterdir()]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300).stdout
    assert {line.partition("(")[0] for line in report.splitlines() if "error TS" in line} == {"boards/bad.ts"}, report
