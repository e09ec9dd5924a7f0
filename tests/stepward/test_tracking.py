import pytest

from stepward.tracking import wandb_mode


@pytest.mark.parametrize(
    ("setting", "environment", "netrc", "expected"),
    [
        ("auto", {}, "", "offline"),
        ("online", {}, "", "offline"),
        ("auto", {"WANDB_API_KEY": "key"}, "", "online"),
        ("auto", {}, "machine api.wandb.ai login user password key", "online"),
        ("auto", {}, "machine example.org login user password key", "offline"),
        ("auto", {"WANDB_API_KEY": "key", "WANDB_MODE": "offline"}, "", "offline"),
        ("disabled", {"WANDB_MODE": "offline"}, "", "disabled"),
    ],
)
def test_wandb_is_online_only_after_a_login(setting, environment, netrc, expected, tmp_path, monkeypatch):
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_BASE_URL", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "netrc").write_text(netrc)
    for name, value in (environment | {"NETRC": str(tmp_path / "netrc")}).items():
        monkeypatch.setenv(name, value)
    assert wandb_mode(setting) == expected
