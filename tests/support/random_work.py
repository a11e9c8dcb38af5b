"""A project with every kind of file, and Hypothesis strategies for the commands run in it."""

import shlex

from hypothesis import strategies as st

FILES = ["data/a", "data/b.log", "data/deep/a", "src/a", "src/b.log", "b.log", "big", "data/big"]
START = f"""
printf 'data\\n*.log\\n' > .gitignore; mkdir -p data/deep data/empty src; ln -s a data/link
for path in {" ".join(FILES)}; do echo "first $path" > $path; done; seq 999 | tee -a big >> data/big
chmod 640 data/a; git init -qb main --template=; git add src .gitignore; git commit -qm first
git switch -qc topic; echo topic > src/a; git commit -qam topic; git switch -q main
git tag -am tag v1; echo stashed > src/a; git stash -q; echo staged > src/a; git add src/a
"""

# In a command, N stands for a number that no other has had.
paths = st.sampled_from([*FILES, *FILES, "data", "data/deep", "data/link", "src"])
branches = st.sampled_from(["topic", "main", "new"])
contents = st.sampled_from(["echo text N", "echo text N", "seq N000 N999"])


def commands(*templates):
    fields = st.fixed_dictionaries({"a": paths, "b": paths, "text": contents, "branch": branches})
    return st.builds(str.format_map, st.sampled_from(templates), fields)


file_commands = commands(
    "rm -rf {a}",
    "mkdir -p $(dirname {a}); {text} > {a}",
    "{text} > new; mv -f new {a}; rm -f new",
    "{text} >> {a}",
    "mv {a} {b}",
    "rm -rf {a} {b}",
    "chmod 7$((N % 8))0 {a}",
    "rm -rf {a}; mkdir -p {a}",
    "rm -rf {a}; ln -s nowhere-N {a}",
)
rule_changes = st.lists(st.sampled_from(["data", "*.log", "src", "deep"]), unique=True).map(
    lambda rules: f"printf '%s\\n' {shlex.join(rules)} > .gitignore"
)
git_commands = commands(
    "git branch -D {branch}",
    "git add -A; git commit -m 'commit N'",
    "git switch {branch} || git switch -c {branch}",
    "git reset --hard",
    "git reset --hard HEAD~",
    "git add -f {a}",
    "git stash push -m 'stash N'",
    "git stash drop",
    "git tag -d v1 || git tag v1",
    "git clean -fdx",
    "git switch --detach",
    "git reflog expire --expire=now --all; git gc --prune=now",
    "rm -rf .git",
    "git init -b main --template=",
)
any_command = st.sampled_from([file_commands] * 5 + [git_commands] * 3 + [rule_changes]).flatmap(
    lambda kind: kind
)
ways = st.sampled_from(["command", "script", "command", "user"])
pauses = st.sampled_from(["nothing", "nothing", "nothing", "checkpoint", "restart"]) | any_command
work = st.tuples(st.lists(st.tuples(ways, any_command), min_size=1, max_size=4), pauses)
"""The steps of a turn, and what the user does after it."""
