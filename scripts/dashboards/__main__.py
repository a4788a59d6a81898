import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from scripts.dashboards.fleet import fleet
from scripts.dashboards.target import target

FOLDER = Path(__file__).parents[2] / "dashboards" / "grafana" / "boards"
_NOT_IN_GRAFANA_13 = ("auto", "auto_count", "auto_min", "footer")


def _without_stray_defaults(part: dict[str, Any]) -> dict[str, Any]:
    """The SDK has no way to unset these. "inControlsMenu" would hide every link and annotation switch."""
    return {key: value for key, value in part.items() if key not in _NOT_IN_GRAFANA_13 and value != "inControlsMenu"}


def generated() -> dict[str, str]:
    """Each file's name and text."""
    files = {}
    for build in (fleet, target):
        board = json.loads(JSONEncoder().encode(build().build()), object_hook=_without_stray_defaults)
        for number, panel in enumerate(board["panels"], 1):
            panel["id"] = number
        files[f"{build.__name__}.json"] = json.dumps(board, indent=2, sort_keys=True) + "\n"
    return files


if __name__ == "__main__":
    for name, text in generated().items():
        (FOLDER / name).write_text(text, "utf-8")
