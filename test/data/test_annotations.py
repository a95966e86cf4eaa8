import math

import pytest

from egotsr_ros.core import Outcome, Segment, SourceError
from egotsr_ros.data.annotations import MAX_BYTES, Annotation, read_annotations

CSV = """episode,task,subtask,start,end,outcome
010,tidy the café,pick,0,1.5,success
010,tidy the café,place,1.5,90,success
b,stack,,,,failure
"""
YAML = """episodes:
  - episode: 010
    task: tidy the café
    outcome: yes
    subtasks:
      - {subtask: pick, start: 0, end: 1.5}
      - {subtask: place, start: 1.5, end: 1:30}
  - episode: b
    task: stack
    outcome: no
"""
STEPS = (Segment("pick", 0, 1.5), Segment("place", 1.5, 90))
EXPECTED = {
    "010": [Annotation("tidy the café", Outcome.SUCCESS, None, STEPS)],
    "b": [Annotation("stack", Outcome.FAILURE)],
}
HEADER, FIRST, SECOND, THIRD = CSV.splitlines(keepends=True)

SAME = {
    "clean.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "european.csv": CSV.replace(",", ";").replace("1.5", "1,5"),
    "quoted-decimal-comma.csv": CSV.replace("1.5", '"1,5"'),
    "separator-hint.csv": "sep=;\n" + CSV.replace(",", ";"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "all-quoted.csv": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "spaces.csv": CSV.replace(",", " , ").replace("the ", "the\u00a0"),
    "title-and-blank-rows.csv": "Tuesday's runs,,,,,\n\n" + CSV.replace("\n", "\n,,,,,\n\n"),
    "header-styles.csv": CSV.replace(HEADER, "Episode ID,TASK,Sub-task,Start time (s),end_s,Success?\n"),
    "own-columns.csv": "".join(f"note,{line},\n" for line in CSV.splitlines()),
    "step.csv": CSV.replace("subtask", "Step"),
    "counted-steps.csv": "step," + HEADER + "".join(f"1,{line}" for line in (FIRST, SECOND, THIRD)),
    "steps.yaml": YAML.replace("subtask", "step"),
    "merged-cells.csv": HEADER + FIRST + ",,place,1.5,90,\n" + THIRD,
    "sorted-otherwise.csv": HEADER + SECOND + THIRD + FIRST,
    "two-sheets-joined.csv": HEADER + FIRST + SECOND + HEADER + THIRD,
    "clock-times.csv": CSV.replace("1.5", "00:01.5").replace("90", "0:01:30"),
    "scientific.csv": CSV.replace("1.5", "1.50E+00").replace("90", "9E+01"),
    "flags-as-floats.csv": CSV.replace("success", "1.0").replace("failure", "0.0"),
    "booleans.csv": CSV.replace("success", "TRUE").replace("failure", "FALSE"),
    "starts-left-out.csv": CSV.replace("pick,0", "pick,").replace("place,1.5", "place,"),
    "end-left-out.csv": CSV.replace("0,1.5", "0,"),
    "decomposed.csv": CSV.replace("é", "e\u0301"),
    "clean.yaml": YAML,
    "notepad.YML": "\ufeff" + YAML.replace("\n", "\r\n"),
    "list.yaml": YAML.removeprefix("episodes:\n"),
    "by-name.yaml": YAML.replace("- episode: 010", "010:").replace("- episode: b", "b:"),
    "shared-task.yaml": "task: stack\n" + YAML.replace("    task: stack\n", ""),
    "merge-key.yaml": "x: &x {task: stack}\n" + YAML.replace("task: stack", "<<: *x"),
    "null.yaml": YAML + "    start: null\n    subtasks:\n",
}
REFUSED = {
    "sheet.xlsx": (CSV, "save the sheet as CSV"),
    "ansi.csv": (CSV.encode("cp1252"), "not UTF-8"),
    "utf16.csv": (CSV.encode("utf-16"), "not UTF-8"),
    "empty.csv": ("", "no header row"),
    "header-only.csv": (HEADER, "no episode"),
    "bare-decimal-comma.csv": (CSV.replace("1.5", "1,5"), "line 2 has 7 cells"),
    "open-quote.csv": (CSV.replace("pick", '"pick'), "double quotes"),
    "typo.csv": (CSV.replace("outcome", "outcom"), "name it 'outcome'"),
    "status.csv": (CSV.replace("outcome", "status"), "'status' seems to hold outcomes"),
    "mixed-status.csv": ("episode,task,state\na,t,done\nb,t,Failed\n", "'state' seems to hold outcomes"),
    "inverted.csv": ("episode,task,dropped\na,t,\nb,t,yes\n", "'dropped' seems to hold outcomes"),
    "untitled.csv": (CSV.replace("outcome", ""), "without a title seems to hold outcomes"),
    "status.yaml": (YAML.replace("outcome", "status"), "'status' seems to hold outcomes"),
    "frames.csv": (CSV.replace("start", "start_frame"), "times are seconds"),
    "milliseconds.csv": (CSV.replace("start", "start (ms)"), "times are seconds"),
    "column-twice.csv": (CSV.replace("end", "start"), "'start' twice"),
    "date.csv": (CSV.replace("90", "1:30 AM"), "line 3: '1:30 AM' is not a time"),
    "negative.csv": (CSV.replace(",0,", ",-1,"), "not a time"),
    "nan.csv": (CSV.replace("90", "nan"), "not a time"),
    "backwards.csv": (CSV.replace("90", "1"), "line 3: the end"),
    "overlap.csv": (CSV.replace("place,1.5", "place,1"), "lines 2 and 3 overlap"),
    "outcome.csv": (CSV.replace("failure", "partly"), "line 4: the outcome 'partly'"),
    "two-tasks.csv": (CSV.replace("tidy", "wipe", 1), "two tasks"),
    "stray-subtask.csv": (CSV + "010,,,0,1,\n", "line 3: the subtask starts outside"),
    "long-text.csv": (CSV.replace("stack", "x" * 501), "500 characters"),
    "many-subtasks.csv": (HEADER + "".join(f"a,,s,{n},,\n" for n in range(33)), "32 subtasks"),
    "huge.csv": (CSV + " " * MAX_BYTES, "5 MB"),
    "tabs.yaml": (YAML.replace("  ", "\t"), "not valid YAML"),
    "key-twice.yaml": (YAML + "    task: again\n", "key twice"),
    "untimed.yaml": ("- episode: a\n  subtasks: [{subtask: x}, {subtask: y}]", "give a start"),
    "deep.yaml": ("[" * 5000, "nested too deeply"),
}


def read(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_annotations(folder / name)


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_reads_the_same(tmp_path, name):
    assert read(tmp_path, name, SAME[name]) == EXPECTED


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name):
    text, cause = REFUSED[name]
    with pytest.raises(SourceError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"none\.csv"):
        read_annotations(tmp_path / "none.csv")


def test_one_failed_subtask_fails_the_episode(tmp_path):
    assert read(tmp_path, "a.csv", CSV.replace("90,success", "90,fail"))["010"][0].outcome is Outcome.FAILURE


def test_rows_without_a_subtask_mark_attempts(tmp_path):
    text = HEADER + "long,a,,0,10,\nlong,b,,20,,fail\nlong,,reach,21,,\n"
    assert read(tmp_path, "a.csv", text)["long"] == [
        Annotation("a", None, (0, 10)),
        Annotation("b", Outcome.FAILURE, (20, math.inf), (Segment("reach", 21, math.inf),)),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "episode,task,phase,blank\na,t,reach,\n"), ("a.yaml", "- {episode: a, phase: [reach]}")],
)
def test_columns_that_are_not_read_are_named(tmp_path, caplog, name, text):
    read(tmp_path, name, text)
    assert "columns not read: 'phase' (" in caplog.text


def test_a_missing_episode_column_is_named(tmp_path):
    (tmp_path / "notes.csv").write_text("task,outcome\nwipe,success\nstack,failure\n")
    with pytest.raises(SourceError, match="column 'episode'"):
        read_annotations(tmp_path / "notes.csv")


def test_the_quote_that_keeps_a_cell_from_being_a_formula_is_no_part_of_its_text(tmp_path):
    (path := tmp_path / "notes.csv").write_text("episode,task\na,'=1+1\nb,'tis done\n")
    assert read_annotations(path) == {"a": [Annotation("=1+1")], "b": [Annotation("'tis done")]}
