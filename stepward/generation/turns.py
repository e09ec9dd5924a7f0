"""Where a chat template ends the assistant's turn. A model's config may name another token as its only stop."""

from contextlib import suppress

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

_REPLY = "7 is the reply."
_CHAT = [{"role": role, "content": text} for role, text in [("user", "1"), ("assistant", _REPLY), ("user", "2")]]


def end_of_turn(tokenizer: PreTrainedTokenizerBase) -> str | None:
    """The added token that follows a reply. In some templates, that is the opening of the user's next turn."""
    for chat in (_CHAT[:2], _CHAT) if tokenizer.chat_template else ():
        with suppress(TemplateError):
            if after := str(tokenizer.apply_chat_template(chat, tokenize=False)).partition(_REPLY)[2].strip():
                return max(filter(after.startswith, tokenizer.get_added_vocab()), key=len, default=None)
    return None
