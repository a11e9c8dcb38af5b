"""Running the examples in a page of the docs."""

import doctest
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def run_examples(page, **names):
    """Run a page's `python` and `pycon` blocks in order, in one namespace, and return it.

    A `pycon` block is a doctest, in which `...` stands for any text.
    """
    path = DOCS / page
    text = path.read_text("utf-8")
    blocks = list(re.finditer(r"^```(python|pycon)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks, f"{page} has no examples"
    for block in blocks:
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * line + block[2], str(path), "exec"), names)
        else:
            test = doctest.DocTestParser().get_doctest(block[2], names, page, str(path), line)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
            assert not runner.run(test, clear_globs=False).failed, f"{page}, line {line}"
            names = test.globs
    return names
