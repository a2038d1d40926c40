"""The command, and what the package says of itself."""

import subprocess
import sys
from pathlib import Path

import pytest

import fastgibbs
from fastgibbs._kernels import dispatch
from fastgibbs.cli import demo, main


def test_the_demo_prints_topics_with_the_speed_and_instruction_set(tmp_path):
    command = [sys.executable, "-m", "fastgibbs", "demo", "-o", "out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    topics = [set(line.split()[2:]) for line in result.stdout.splitlines() if "%" in line]
    assert len(topics) == demo.N_TOPICS
    assert any(len(topic & {"socket", "server", "connection", "request", "http"}) >= 3 for topic in topics)
    assert "tokens a second" in result.stdout
    assert dispatch.chosen() in result.stdout
    assert not result.stderr
    assert (report := tmp_path / "out/report.html").as_uri() in result.stdout
    assert ".py " in report.read_text("utf-8")  # a document is named by its module and class


def test_the_demo_reads_docstrings_without_running_anything(tmp_path):
    source = tmp_path / "module.py"
    source.write_text(
        '"""Top."""\nraise SystemExit\nclass A:\n  """Class."""\n  def f(self):\n    """Method."""\n'
    )
    assert demo._docstrings(source) == {"": "Top.", "A": "Class. Method."}


def test_show_config_reports_the_instruction_set(instruction_set, capsys):
    fastgibbs.show_config()
    assert f"instruction set: {instruction_set}\n" in capsys.readouterr().out


def test_an_instruction_set_that_is_not_there_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("FASTGIBBS_ISA", "mmx")
    with pytest.raises(ValueError, match=r"FASTGIBBS_ISA.*baseline"):
        fastgibbs.LDA().fit([["a"]])
    assert main(["demo"]) == 1
    assert "FASTGIBBS_ISA" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", ["topics in.txt -o out -k 2 --min-df 1", "tag in.txt -k 2", "segment in.txt --gold"]
)
def test_a_run_that_is_too_short_ends_by_saying_so(run, command):
    Path("in.txt").write_text("tea milk sugar\ngoal ball team\n" * 10)
    assert "has not converged in 3 sweeps" in run(f"{command} --iterations 3")[1].splitlines()[-1]
    assert "converged" not in run(f"{command} --iterations 3 --quiet")[1]
