from stepward.runtime.progress import progress_bar


def test_the_time_left_counts_work_that_did_not_move_the_bar(monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    with progress_bar("ppo", 12, "update", initial=1) as bar:
        for seconds, done in (560, 0), (40, 1):
            clock[0] += seconds
            bar.update(done)
        assert "2/12 [10:00<1:40:00" in str(bar)
