"""The addresses of the pages. A link is None where there is no page to lead to, as in a report."""

from collections.abc import Collection, Sequence
from urllib.parse import quote, urlencode

from repairwatch.detection.incidents import Incident


class Links:
    """`root` leads from the page to the overview. Links are relative, so they work behind a proxy's prefix."""

    def __init__(self, root: str) -> None:
        self.root = root

    def target(self, name: str) -> str | None:
        return self._to(f"targets/{quote(name, safe='')}")

    def result(self, name: str | None) -> str | None:
        return self._to(f"results/{name}") if name else None

    def results(self, **filters: object) -> str | None:
        return self._to("results", **filters)

    def history(self, target: str, ticket: str, **more: object) -> str | None:
        return self._to("history", target=target, ticket=ticket, **more)

    def incident(self, incident: Incident) -> str | None:
        return self._to(f"incidents/{incident.id}") if incident.id else None

    def overview(self, problem: str) -> str | None:
        return self._to("", problem=problem)

    def _to(self, path: str, **asked: object) -> str | None:
        query = urlencode({name: value for name, value in asked.items() if value}, errors="backslashreplace")
        return self.root + path + (query and f"?{query}")


class ReportLinks(Links):
    """Links within a report, which is one file that holds these targets, incidents and results."""

    def __init__(self, targets: Sequence[str], incidents: Collection[int | None], results: Collection[str]) -> None:
        super().__init__("")
        self._targets = targets
        self._incidents = incidents
        self._results = results

    def target(self, name: str) -> str | None:
        return f"#target-{self._targets.index(name)}"

    def result(self, name: str | None) -> str | None:
        return f"#result-{name}" if name in self._results else None

    def incident(self, incident: Incident) -> str | None:
        return f"#incident-{incident.id}" if incident.id in self._incidents else None

    def _to(self, path: str, **asked: object) -> str | None:
        return None
