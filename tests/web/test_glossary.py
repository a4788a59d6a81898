"""The pages have words for all that they can show."""

from repairwatch.core.result import UnavailableCause
from repairwatch.detection.incidents import Blame, CallEvidence, Incident, Kind, TrafficEvidence
from repairwatch.detection.signals import ChangeVerdict, Drift, TrafficVerdict
from repairwatch.problems.attribution import whose_doing
from repairwatch.web.glossary import VERDICTS
from repairwatch.web.marking import shell_variables, with_isolated_phrases


def test_every_kind_and_verdict_is_explained():
    assert {*Kind, *Drift, *ChangeVerdict, *TrafficVerdict} <= set(VERDICTS)


def test_each_blame_has_its_own_words_and_each_lost_call_points_somewhere():
    blamed = [Incident(Kind.TRAFFIC_WORSE, "failed", 0, 0, traffic=TrafficEvidence(blame=blame)) for blame in Blame]
    assert len({whose_doing(each, ()).who for each in blamed}) == len(Blame)
    lost = [Incident(Kind.DOWN, "availability", 0, 1, calls=CallEvidence(cause)) for cause in UnavailableCause]
    assert "Not known yet" not in {whose_doing(each, ()).who for each in lost}


def test_a_variable_in_a_prompt_is_not_one_to_set():
    command = """curl 'a?sig='"$SECRET" -H 'b: '"$KEY" --data-raw 'it'"'"'s "$TEXT" '"$KEY" """
    assert shell_variables(command) == ["SECRET", "KEY"]


def test_only_text_that_can_hold_markup_is_isolated():
    html = '<title>אב</title><option>אב</option><input value="אב"><p>אב גד: 1</p>'
    assert with_isolated_phrases(html) == html.replace("אב גד", "<bdi>אב גד</bdi>")
