from support.doc_examples import run_examples


def test_the_examples_in_the_docs(claude, root):
    claude.script = {
        "Write hello": [
            [claude.write(root / "hello.txt", "Hello")],
            [{"text": "Wrote hello.txt."}],
        ],
        "What did you": [[{"text": "A greeting."}]],
        "Delete hello": [[claude.shell("rm hello.txt")], [{"text": "I was not allowed to."}]],
    }
    run_examples("sessions.md")
    assert (root / "hello.txt").read_text() == "Hello"
