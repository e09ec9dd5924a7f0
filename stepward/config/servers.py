"""Settings of the teacher, and of a server that samples in the generator's place."""

from dataclasses import dataclass


@dataclass
class ServerConfig:
    """An OpenAI-compatible server that samples for generate, label and select."""

    base_url: str | None = None
    """Its address, with /v1. Default: the generator runs in this process."""
    model: str | None = None
    """The server's name of the model. Default: model.model_name_or_path."""


@dataclass
class TeacherConfig:
    """A chat model that marks steps and answers."""

    model: str | None = None
    """The teacher's name on its server."""
