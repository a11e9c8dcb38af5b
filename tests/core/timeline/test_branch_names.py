"""The name that a prompt gives its branch."""

import subprocess

import pytest

from turntree.core.model.branch_names import name_from_prompt

NAMES = {
    "Add discount codes to the basket": "add-discount-codes",
    "Could you please fix the parser in src/shop/parser.py?": "fix-parser",
    "Use an f-string": "use-f-string",
    "Don't touch `read_file`": "dont-touch-read",
    "/review #42": "review-42",
    "/plugin:tidy": "plugin-tidy",
    "do it": "do-it",
    "Internationalize documentation infrastructure": "internationalize",
    "Исправь ошибку в парсере": "исправь-ошибку-в",
    "Cafe\u0301 menu": "café-menu",
    "修复登录页面的错误，然后运行所有的测试": "修复登录页面的错误",
    "この関数をもっと読みやすくしてください": "この関数をもっと読みやす",
    "हिंदी में लिखो": "हिंदी-में-लिखो",
    "🚀 ship❤️ it": "ship",
    "🎉🎉": "untitled",
    "": "untitled",
    "\x1b[2J\udcff --- ../.. @ *": "untitled",
    "x" * 5000: "untitled",
    # These would be taken for an id, for git's, or for an imported or provisional branch.
    "add": "prompt-add",
    "decade": "prompt-decade",
    "Main": "prompt-main",
    "branch 2": "prompt-branch-2",
    "unnamed 2": "prompt-unnamed-2",
    "imported modules fail": "modules-fail",
    "revert c7bd865e now": "revert",
    # Secrets
    "use sk-ant-api03-" + "Zx9Qw" * 8 + " here": "use-here",
    "密钥是ghp_" + "a1B2" * 9: "密钥是",
    "AKIA" + "IOSFODNNEXAMPLEZ": "untitled",
    "my password is swordfish": "password",
    "API_KEY: swordfish": "api-key",
    "DB=swordfish postgres://ada:swordfish@db/shop.db ada@example.com fails": "fails",
}


@pytest.mark.parametrize("prompt", NAMES, ids=range(len(NAMES)))
def test_a_name_is_a_few_plain_words_that_git_would_accept(prompt):
    assert name_from_prompt(prompt) == NAMES[prompt]
    subprocess.run(["git", "check-ref-format", f"refs/heads/{NAMES[prompt]}"], check=True)
