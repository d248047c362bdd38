"""Answers a JSON list of questions on stdin with what Python's transformers makes of each."""

import json
import sys
from functools import cache

from jinja2 import TemplateError
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils.chat_template_utils import render_jinja_template


@cache
def load(folder, auto):
    return (AutoTokenizer if auto else PreTrainedTokenizerFast).from_pretrained(folder)


def answer(folder=None, auto=False, template=None, text=None, messages=None, **options):
    if template is not None:
        try:
            return render_jinja_template([messages], chat_template=template, **options)[0][0]
        except (TemplateError, TypeError, ValueError):
            return None
    if text is not None:
        return load(folder, auto)(text, **options).input_ids
    return load(folder, auto).apply_chat_template(messages, return_dict=False, **options)


json.dump([answer(**question) for question in json.load(sys.stdin)], sys.stdout)
