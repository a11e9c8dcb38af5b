"""Following a script's commands in order, with its working directory and variables."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tree_sitter import Node

from . import programs
from .programs import PREFIXES, Effect, Use, parse_arguments, program_name
from .syntax import Script
from .variables import Variables
from .words import Expander, Word

SECONDS = 0.25
"""Of processor time, as the agent is waiting. What has been found by then is the answer."""
DEPTH_LIMIT = 60

SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_OUTPUT = (">", ">>", ">|", "&>", "&>>", ">&")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_MAY_NOT_RUN = ("elif_clause", "else_clause", "case_item", "do_group")
_SETS_VARIABLES = ("read", "mapfile", "readarray", "getopts", "let", "printf")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass
class Findings:
    """Absolute paths, in the order in which the script comes to them."""

    effects: list[tuple[str, Use, Word]] = field(default_factory=list)
    """As in `Effect`."""
    written: list[str] = field(default_factory=list)
    """The paths of `effects`. Those of a script that is given to a shell count only as entered."""
    entered: list[str] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    """Any program's operands that have a slash."""


class _OutOfTimeError(Exception):
    pass


def follow(command: str, directory: str) -> Findings:
    findings, variables = Findings(), Variables(PWD=directory, HOME=os.path.expanduser("~"))
    with suppress(_OutOfTimeError):
        _Shell(command, variables, findings, time.thread_time() + SECONDS, 0).run_all()
    return findings


class _Shell:
    def __init__(
        self, text: str, variables: Variables, findings: Findings, deadline: float, depth: int
    ) -> None:
        self._script = Script(text, min(deadline, time.thread_time() + SECONDS / 2))
        self._variables, self._findings = variables, findings
        self._deadline, self._depth = deadline, depth
        self._expander = Expander(self._script, variables, deadline)
        self._functions: dict[str, Node] = {}
        self._printed: list[Word] = []
        """The last command's words, if it was an `echo` or a `find`. `xargs` may be reading."""

    def run_all(self) -> None:
        self._run(self._script.root)

    def _run(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        if time.thread_time() > self._deadline:
            raise _OutOfTimeError
        if self._depth >= DEPTH_LIMIT:
            self._variables.clear()
            return
        self._depth += 1
        if node.type == "redirected_statement":
            redirects = [*(c for c in node.children if c.type.endswith("_redirect")), *redirects]
            if body := node.child_by_field_name("body"):
                self._run(body, redirects)
            else:
                self._command([], redirects)
        elif node.type == "command":
            self._command(node.children, redirects)
        elif node.type == "list":
            self._list(node, redirects)
        elif node.type == "pipeline":
            for each in (stages := node.named_children):
                with self._variables.subshell():
                    self._run(each, redirects if each == stages[-1] else ())
        else:
            self._command([], redirects)
            self._compound(node)
        self._depth -= 1

    def _compound(self, node: Node) -> None:
        if node.type in _SUBSHELLS:
            with self._variables.subshell():
                self._sequence(node.children)
        elif node.type in _MAY_NOT_RUN:
            with self._variables.branch():
                self._sequence(node.children)
        elif node.type == "if_statement":
            self._if(node)
        elif node.type == "for_statement":
            self._for(node)
        elif node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "unset_command":
            self._variables.forget([self._script.text(each) for each in node.named_children])
        elif node.type == "function_definition":
            self._functions[self._script.text(node.named_children[0])] = node.named_children[-1]
        elif node.type in ("c_style_for_statement", "arithmetic_expansion") or self._is_arithmetic(
            node
        ):
            header = self._script.text(node).partition("))")[0]
            self._variables.forget(
                re.findall(r"\w+", header) if re.search(r"=|\+\+|--", header) else []
            )
            self._sequence(node.children_by_field_name("body"))
        else:
            self._sequence(node.children)

    def _is_arithmetic(self, node: Node) -> bool:
        return bool(node.child_count) and node.children[0].type == "(("

    def _sequence(self, nodes: Sequence[Node]) -> None:
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            if node.type in ("heredoc_start", '"') and node.parent and node.parent.is_error:
                return  # the rest is text whose end is missing
            if following and following.type == "&":
                with self._variables.subshell():
                    self._run(node)
            elif node.child_count:
                self._run(node)

    def _list(self, node: Node, redirects: Sequence[Node]) -> None:
        """A command before `&&` is taken to succeed, unless it is a test."""
        chain: list[Node] = []
        while node.type == "list":
            node, *rest = (each for each in node.children if each.type != "comment")
            chain += reversed(rest)
        before_test, operator = None, "&&"
        for each in [node, *reversed(chain)]:
            if not each.is_named:
                operator = each.type
                continue
            with self._variables.branch(certain=operator == "&&"):
                self._run(each, redirects if each == chain[0] else ())
            if re.match(r"\[|test |grep ", self._script.text(each)):
                before_test = before_test or dict(self._variables)
        self._variables.keep_only_unchanged(before_test or self._variables)

    def _if(self, node: Node) -> None:
        kinds = [each.type for each in node.children]
        then = kinds.index("then") if "then" in kinds else len(kinds)
        self._sequence(node.children[:then])
        others = [each for each in node.children[then:] if each.type in _MAY_NOT_RUN]
        first = [each for each in node.children[then:] if each not in others]
        outcomes = []
        for arm in (first, *([each] for each in others)):
            with self._variables.subshell():
                self._sequence(arm)
                outcomes.append(dict(self._variables))
        for outcome in outcomes:
            self._variables.keep_only_unchanged(outcome)

    def _for(self, node: Node) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable and body:
            with self._variables.branch():
                for value in self._expand(node.children_by_field_name("value")) or [None]:
                    self._variables.assign(self._script.text(variable), value)
                    self._sequence(body.children)

    def _assign(self, node: Node) -> None:
        target, operator, *value = node.children
        self._sequence(value)
        name = self._script.text(target).partition("[")[0]
        is_plain = operator.type == "=" and target.type == "variable_name"
        is_plain = is_plain and self._script.is_whole([node])
        self._variables.assign(name, self._expander.value(value) if is_plain else None)

    def _command(self, children: Sequence[Node], redirects: Sequence[Node]) -> None:
        """The grammar puts any arguments and commands that follow a redirect inside it."""
        nodes, assignments, waiting, here_document = [], [], list(redirects), None
        later: list[Node | str] = []
        for child in children:
            if child.type == "variable_assignment":
                assignments.append(child)
            elif child.type.endswith("_redirect"):
                waiting.append(child)
            else:
                nodes.append(child)
        for redirect in waiting:
            if redirect.type == "heredoc_redirect":
                waiting += redirect.children_by_field_name("redirect")
                nodes += redirect.children_by_field_name("argument")
                later += redirect.children_by_field_name("right")
                later += [each for each in redirect.children if each.type == "pipeline"]
                bodies = (each for each in redirect.children if each.type == "heredoc_body")
                here_document = next(map(self._script.text, bodies), None)
            elif redirect.type == "file_redirect":
                nodes += self._redirect(redirect, later)
        if words := self._expand(sorted(nodes, key=lambda each: each.start_byte)):
            with self._variables.subshell():
                self._sequence(assignments)
                exported = self._variables.exported(
                    *(self._script.text(a.children[0]) for a in assignments)
                )
            self._execute(words, exported, here_document)
        for each in later:
            if isinstance(each, str):
                self._run_text(each, self._variables)
            else:
                self._run(each)

    def _redirect(self, redirect: Node, later: list[Node | str]) -> list[Node]:
        """Note the file that is written, and return the command's arguments that follow it."""
        parts = [each for each in redirect.children if each.type != "file_descriptor"]
        if error := next((each for each in parts if each.is_error), None):
            parts = parts[: parts.index(error)]
            if self._script.text(error) in (";", "|"):  # after `<<END > file`
                later.append(self._script.rest_of_line(error))
        operator = parts[0].type if parts else ""
        if operator.endswith("-"):
            return parts[1:]
        target, *arguments = list(self._script.words(parts[1:])) or [[]]
        words = self._expand(target)
        if operator in _OUTPUT and not (operator == ">&" and target and target[0].type == "number"):
            use = Use.APPENDS if operator.endswith(">>") else Use.WRITES_IN_PLACE
            self._note([Effect(each, use) for each in words])
        return [part for word in arguments for part in word]

    def _expand(self, nodes: Sequence[Node]) -> list[Word]:
        words: list[Word] = []
        for parts in self._script.words(nodes):
            if time.thread_time() > self._deadline:
                raise _OutOfTimeError
            self._sequence(parts)  # any commands inside `$(...)`
            words += self._expander.words(parts)
        return words

    def _execute(self, words: list[Word], exported: Variables, stdin: str | None) -> None:
        printed, self._printed = self._printed, []
        for _ in range(DEPTH_LIMIT):
            if not words or program_name(words[0]) not in PREFIXES:
                break
            words = self._without_prefix(words, exported, printed)
        program, arguments = _split(words)
        if program in ("cd", "pushd", "popd"):
            self._enter(program, parse_arguments(program, arguments).operands)
        elif program in SHELLS:
            self._run_shell(arguments, exported, stdin)
        elif program == "eval" and None not in arguments:
            self._run_text(" ".join(map(str, arguments)), self._variables)
        elif program in ("eval", "source", "."):
            self._variables.forget(
                [name for name in self._variables if name not in ("HOME", "PWD")]
            )
        elif program in self._functions:
            self._call(self._functions[program], arguments)
        elif program in ("shift", "set"):
            self._variables.set_arguments([], first=1)
        elif program in _SETS_VARIABLES:
            self._variables.forget([each.partition("=")[0] for each in arguments if each])
        with self._variables.subshell():
            if program not in ("cd", "pushd", "popd"):
                self._variables.assign("PWD", exported.get("PWD"))  # as `env -C` left it
                self._run_program(program, arguments)

    def _run_program(self, program: str, arguments: list[Word]) -> None:
        self._note(list(programs.effects(program, arguments, self._variables.is_folder)))
        paths = (each for each in arguments if each and "/" in each and each[0] != "-")
        self._findings.operands += self._variables.paths(*paths)
        if "-C" in arguments[:-1]:
            self._findings.entered += self._variables.paths(arguments[arguments.index("-C") + 1])
        for command in programs.run_by_find(arguments) if program == "find" else ():
            self._note(list(programs.effects(*_split(command), self._variables.is_folder)))
        self._printed = [program, *arguments] if program in ("echo", "find") else []

    def _without_prefix(
        self, words: list[Word], exported: Variables, printed: list[Word]
    ) -> list[Word]:
        prefix = program_name(words[0])
        arguments = parse_arguments(prefix, words[1:])
        rest, options = arguments.operands[prefix == "timeout" :], arguments.options
        if prefix == "command" and arguments.has("-v", "-V"):
            return []
        for name in options.keys() & {"--chdir", "-D" if prefix == "sudo" else "-C"}:
            exported.pop("PWD", None)
            exported.update(("PWD", each) for each in self._variables.paths(options[name]))
        while rest and _ASSIGNMENT.match(rest[0] or ""):
            name, _, exported_value = str(rest.pop(0)).partition("=")
            exported[name] = exported_value
        if prefix != "xargs":
            return rest
        given: list[Word] = [None]
        if printed[:1] == ["echo"]:
            given = parse_arguments("echo", printed[1:]).operands
        elif printed and programs.takes_folders(rest):
            given = programs.searched_by_find(printed[1:])
        if arguments.has("-I", "-J", "-i", "--replace"):
            return programs.with_input(rest, given, options.get("-I") or options.get("-J") or "{}")
        return rest and [*rest, *given]

    def _enter(self, program: str, operands: list[Word]) -> None:
        target = operands[0] if operands else self._variables.get("HOME" if program == "cd" else "")
        entered = self._variables.paths(self._variables.get("OLDPWD") if target == "-" else target)
        self._variables.assign("OLDPWD", self._variables.get("PWD"))
        self._variables.assign("PWD", entered[0] if entered else None)
        self._findings.entered += entered

    def _run_shell(self, words: list[Word], exported: Variables, stdin: str | None) -> None:
        arguments = parse_arguments("sh", words)
        script, *given = arguments.operands or [None]
        if not arguments.has("-c"):
            script, given = (None if arguments.operands else stdin), []
        if script:
            first = len(self._findings.written)
            exported.set_arguments(given, first=0)
            self._run_text(script, Variables(exported))
            self._findings.entered += self._findings.written[first:]
            del self._findings.written[first:]

    def _run_text(self, text: str, variables: Variables) -> None:
        _Shell(text, variables, self._findings, self._deadline, self._depth + 1).run_all()

    def _call(self, body: Node, arguments: list[Word]) -> None:
        with self._variables.branch():
            self._variables.set_arguments(arguments, first=1)
            self._run(body)

    def _note(self, effects: Sequence[Effect]) -> None:
        for word, use, inside in effects:
            for path in self._variables.paths(word):
                self._findings.effects.append((path, use, inside))
                self._findings.written.append(path)


def _split(command: list[Word]) -> tuple[str, list[Word]]:
    return program_name(command[0] if command else None), command[1:]
