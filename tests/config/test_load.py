import pytest

from repairwatch import InputError
from repairwatch.config.load import load_config
from repairwatch.config.presets import presets

TARGET = '[[targets]]\nname = "a"\nbase_url = "http://127.0.0.1:1/v1"\nmodel = "m"\n'
PASTED = "gsk_aB3dE5fG7hI9jK1lM3nO5pQ7rS9"
MISTAKES = {
    "misspelt_key": (TARGET + "timout = 5", 'line 5: targets[0].timout: unknown key; did you mean "timeout"?'),
    "misspelt_in_second_target": (TARGET + TARGET + "evry = 5", "line 9: targets[1].evry"),
    "misspelt_section": ('[suite]\nticket = "x"', 'did you mean "tickets"?'),
    "misplaced_key": (TARGET + 'state_dir = "x"', "belongs at the top"),
    "single_brackets": ('[targets]\nname = "a"', "double brackets"),
    "not_toml": ("name = ", "not valid TOML"),
    "wrong_type": (TARGET + 'concurrency = "4"', "concurrency: must be a whole number, without quotes"),
    "number_for_interval": (TARGET + "every = 60", 'every: must be a length of time such as "30s"'),
    "interval_for_seconds": (TARGET + 'timeout = "30s"', "timeout: must be a number of seconds"),
    "percent_for_share": (TARGET + "max_exhaustion = 10", "0.1 for 10%"),
    "list_for_path": ('[suite]\ntickets = ["a"]', "tickets: must be one path, in quotes"),
    "text_for_table": ('suite = "x"', "suite: must be a table"),
    "unknown_choice": (TARGET + 'strategy = "path"', 'must be "paths" or "schema"'),
    "suite_key_in_target": (TARGET + 'tickets = "t.csv"', "belongs under [suite]"),
    "adapter_without_its_key": (TARGET + 'adapter = "python"', 'function is missing; adapter = "python" needs it'),
    "bad_reset": (TARGET + 'quota_reset = "daily"', '"rolling", or a time zone'),
    "zero_concurrency": (TARGET + "concurrency = 0", "greater than or equal to 1"),
    "bad_interval": (TARGET + 'every = "hourly"', '"30s", "15m"'),
    "bad_cron": (TARGET + 'cron = "61 * * * *"', "cron expression"),
    "two_schedules": (TARGET + 'cron = "0 3 * * *"\nevery = "1h"', "not both"),
    "bad_zone": (TARGET + 'timezone = "Mars/Base"', "time zone"),
    "same_name_twice": (TARGET * 2, 'two targets are named "a"'),
    "no_scheme": (TARGET.replace("http://", ""), "must be a URL"),
    "no_model": (TARGET.replace('model = "m"', ""), "model is missing"),
    "unknown_preset": ('[[targets]]\npreset = "grok"', 'did you mean "groq"?'),
    "key_in_file": (TARGET + f'api_key = "{PASTED}"', "api_key_env"),
    "key_for_variable": (TARGET + f'api_key_env = "{PASTED}"', "not the key itself"),
    "key_in_header": (TARGET + f'headers = {{Authorization = "{PASTED}"}}', "keys come from the environment"),
    "key_in_url": (TARGET.replace("//", f"//u:{PASTED}@"), "must not hold a password"),
}


@pytest.mark.parametrize(("text", "words"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_named_with_its_place_and_no_key_is_echoed(tmp_path, text, words):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load_config(tmp_path / "c.toml")
    assert all(part in str(raised.value) for part in ("c.toml", words))
    assert PASTED not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_start_from_the_file_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "c.toml").write_text('[suite]\ntickets = "é.csv"\n' + TARGET, encoding, newline="\r\n")
    config = load_config(tmp_path / "c.toml")
    assert (config.state_dir, config.suite.tickets) == (tmp_path / "state", tmp_path / "é.csv")


@pytest.mark.parametrize("name", presets())
def test_every_preset_loads_and_can_be_overridden(tmp_path, name):
    (tmp_path / "c.toml").write_text(f'[[targets]]\npreset = "{name}"\nmodel = "mine"\ncron = "0 3 * * *"')
    [target] = load_config(tmp_path / "c.toml").targets
    assert (target.name, target.model, target.every, target.response_format) == (name, "mine", None, "off")


@pytest.mark.parametrize(("written", "asked"), [("cafe\u0301", "café"), ("café", "cafe\u0301"), ("हिन्दी", "हिन्दी")])
def test_a_name_may_hold_combining_marks_however_they_are_typed(tmp_path, written, asked):
    (tmp_path / "c.toml").write_text(f'[[targets]]\npreset = "ollama"\nname = "{written}"', "utf-8")
    assert load_config(tmp_path / "c.toml").target(asked).preset == "ollama"
