import io
import runpy

import pytest

from tests.conftest import ROOT
from tests.scripted import call, question, say, write


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_reaches_its_goal(example, server, workspace, monkeypatch, capsys):
    def save(request):
        return call("save_changes", text="1.0") if "save_changes" in request.tools else write("CHANGES.md")

    server.script(worker=[say(), save], judge=[question()] * ("answer" in example.stem))
    monkeypatch.setattr("sys.stdin", io.StringIO("First\n"))
    runpy.run_path(str(example))
    assert capsys.readouterr().out.splitlines()[-1].startswith("achieved")
