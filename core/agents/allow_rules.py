"""Whether a rule that allows a tool, such as `Bash(npm run test:*)`, has no room for a secret.

A password looks like any other word, so a command's arguments must be of a form that is none.
"""

import re

_RULE = re.compile(r"(?:mcp_[\w*-]+|[A-Za-z_]+)(?:\((?P<words>[^()]*)\))?[ ,]*")
_SUBCOMMAND = re.compile(
    "add|api|apply|audit|bench|blame|branch|build|check|checkout|ci|clean|clippy|clone|commit"
    "|compose|config|create|delete|deploy|describe|dev|diff|docs?|down|e2e|eslint|exec|fetch|fix"
    "|fmt|format|generate|get|grep|init|install|issue|jest|lint|list|logs?|ls|ls-files|main|merge"
    "|migrate|mod|mv|mypy|origin|pip|plan|pr|prettier|ps|pull|push|pytest|python3?|rebase|remote"
    "|remove|reset|restore|rev-parse|rm|rspec|ruff|run|show|start|stash|status|stop|switch|sync"
    "|tag|tests?|tidy|tsc|typecheck|unit|up|update|validate|vet|view|vitest|watch|worktree"
)
_OPTION = re.compile("--[a-z-]*|-[A-Za-z]{1,3}")
_PATH = re.compile(r"\.*|[.~]*/.*|.*/|[\w*./-]*\.[a-z]{1,4}")


def has_no_free_text(rules: str) -> bool:
    """`rules` may be several, separated by commas or spaces."""
    if _RULE.sub("", rules).strip():
        return False
    commands = (rule["words"] or "" for rule in _RULE.finditer(rules))
    arguments = (word for command in commands for word in command.split()[1:])
    parts = (part.rstrip("*") for word in arguments for part in word.split(":"))
    return all(any(form.fullmatch(p) for form in (_SUBCOMMAND, _OPTION, _PATH)) for p in parts)
