"""The usual names of columns, in order of preference."""

from functools import lru_cache

ID = ("id", "problem_id", "question_id", "unique_id", "uid", "iIndex", "idx")
QUESTION = ("question", "problem", "sQuestion", "question_text", "problem_text", "prompt", "query", "input")
ANSWER = (
    *("answer", "final_answer", "gold", "gold_answer", "correct_answer", "expected_answer", "ground_truth"),
    *("lSolutions", "final_ans", "answers", "target", "reward_model.ground_truth", "answerKey"),
)
# Read with data.whole_problems. They stay in the metadata, where users' verifiers look for them.
MORE_ANSWERS = (
    *(f"{kind}_answer" for kind in ("reference", "ref", "true", "right", "ground_truth", "gt", "golden", "target")),
    *("gt", "truth", "ideal", "expected", "expected_output", "expected_result", "gold_label", "true_label"),
)
GOLD = ANSWER + MORE_ANSWERS
ANY_ANSWER = ("answer", "final_answer", "final_ans", "answers")  # these may be a model's as well as the gold
SOLUTION = ("solution", "worked_solution", "rationale")
ATTEMPT = (
    *("steps", "completions", "text", "response", "completion", "output", "generation", "model_output"),
    *("model_response", "generated_text", "prediction", "pred"),
    *(f"{kind}_answer" for kind in ("predicted", "model", "extracted", "generated", "llm", "student")),
)
VERDICT = (
    *("is_correct", "correct", "correctness", "final_answer_correct", "is_right", "verdict", "passed"),
    *("outcome_label", "label", "labels", "reward", "rewards", "score", "scores", "exact_match", "em"),
    *("answer_correct", "answer_is_correct", "is_answer_correct", "success", "metadata.is_correct"),
)
STEP_LABEL = ("label", "rating", "correct", "is_correct")
CONVERSATION = ("messages", "conversations", "conversation")
HISTORY = ("history", "chat_history", "conversation_history")
SYSTEM = ("system_prompt", "system_message", "system")
INSTRUCTION = ("instruction", "instructions")
CONTEXT = ("context", "passage", "article")
# More parts of a question, where they hold a sentence. A word or two, as in "modus ponens", only name its kind.
BEFORE = (
    *("background", "scenario", "story", "paragraph", "document", "contexts", "table"),
    *("premise", "premises", "facts", "rules", "sentence1", "sentence2"),
)
AFTER = ("hypothesis", "statement")
CHOICES = ("choices", "options", "answer_choices", "question.choices", "endings")
# These name the right option of a multiple-choice question. In other files they mean something else.
RIGHT_CHOICE = ("correct", "correct_option", "correct_choice", "answer_index", "answer_idx", "label", "cop")
PROBLEM = (*QUESTION, *INSTRUCTION, *CONTEXT, *BEFORE, *AFTER, *CHOICES, *SYSTEM)
RESPONSE = ("response", "text", "steps")
LABELS = ("completions", "labels")


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """One spelling for `Final Answer`, `final_answer` and `finalAnswer`."""
    return "".join(filter(str.isalnum, name.casefold())) or name


USUAL = frozenset(map(normalize_name, ID + QUESTION + ANSWER + SOLUTION + RESPONSE + LABELS))
