"""Turns a question, and the conversation before it, into the generator's prompt."""

from collections.abc import Sequence
from dataclasses import asdict

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from stepward.config import FormatConfig
from stepward.errors import InputError
from stepward.records import Message


def encode_prompt(
    question: str, tokenizer: PreTrainedTokenizerBase, prompt_format: FormatConfig, messages: Sequence[Message] = ()
) -> tuple[int, ...]:
    """The prompt's tokens, by the chat template, or as plain text for a model that has none."""
    chat = conversation(question, prompt_format, messages)
    if tokenizer.chat_template is None:
        return tuple(tokenizer.encode(_plain_text(chat, tokenizer.eos_token or "\n\n")))
    try:
        text = tokenizer.apply_chat_template(
            list(map(asdict, chat)), tokenize=False, add_generation_prompt=True, **prompt_format.chat_template_kwargs
        )
    except TemplateError as error:
        rows = ", or the system message and earlier turns in the data" if messages else ""
        raise InputError(
            f"The model's chat template refused the prompt: {error}. "
            f"Change format.system_prompt, format.examples or format.chat_template_kwargs{rows}."
        ) from error
    return tuple(tokenizer.encode(text, add_special_tokens=False))


def conversation(question: str, prompt_format: FormatConfig, messages: Sequence[Message] = ()) -> list[Message]:
    """Most chat templates take one system message, so a row's own is joined with the configured one."""
    from_row = [message.content for message in messages if message.role == "system"]
    system = "\n\n".join(dict.fromkeys(filter(None, [*from_row, prompt_format.system_prompt])))
    chat = [Message("system", system)] if system else []
    for example in prompt_format.examples:
        chat += [Message("user", example.question), Message("assistant", example.solution.strip())]
    return [*chat, *(message for message in messages if message.role != "system"), Message("user", question)]


def plain_chat_template(tokenizer: PreTrainedTokenizerBase) -> str:
    """A chat template that writes the plain prompt, with which a model that has no template is trained."""
    start = "{{ bos_token }}" if tokenizer.encode("1")[0] == tokenizer.bos_token_id else ""
    return start + (
        "{% for message in messages %}{% if message.role == 'user' %}{{ 'Question: ' + message.content + '\\n' }}"
        "{% elif message.role == 'assistant' and eos_token %}{{ message.content + eos_token }}"
        "{% else %}{{ message.content + '\\n\\n' }}{% endif %}{% endfor %}"
    )


def _plain_text(chat: Sequence[Message], stop: str) -> str:
    # Each reply ends with the stop token, which is how a base model learns that it may stop.
    around = {"user": ("Question: ", "\n"), "assistant": ("", stop)}
    return "".join(message.content.join(around.get(message.role, ("", "\n\n"))) for message in chat)
