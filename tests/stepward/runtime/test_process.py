import logging

from stepward.runtime.process import start_logging


def test_no_escape_code_in_a_message_reaches_the_terminal(capsys, monkeypatch):
    for logger in map(logging.getLogger, ("stepward", "rewards", "selection", "rl")):
        for name in ("handlers", "propagate", "level"):
            monkeypatch.setattr(logger, name, getattr(logger, name))
    start_logging()
    logging.getLogger("stepward.training.sft").warning("Problem %s fails.", "\x1b[2J7\r")
    assert capsys.readouterr().err == "Problem \\x1b[2J7\\r fails.\n"
