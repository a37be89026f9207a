import arenalab
from arenalab.lite.compat import progress


def test_a_slow_invoke_draws_no_bar_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    lite = arenalab.Interpreter(model_content=arenalab.example("digits"))
    lite.allocate_tensors()
    lite.invoke()
    assert capsys.readouterr().err == ""
