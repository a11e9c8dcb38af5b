"""The one registry of actions. It feeds the keys, the footer, help, the palette and docs/keys.md.

A feature declares a `Group` in a module of this package, which imports nothing heavy, and lists
it in `registry.GROUPS`. An action's id is `scope.name`.

An *owner* carries actions out. It is a widget, a screen or a plain controller object with

    SCOPES = ("diff", "move")           the groups that it answers for
    def action_next_hunk(self): ...     one per action that it offers; it may be async
    def why_not_next_hunk(self): ...    optional: why that cannot be done now, or None
    def delegates(self): ...            optional: more owners, asked right after it

A key goes to the first owner that offers it, from the focused widget up to the app. So put
`SCOPES` on a pane rather than on its children: a screen can then name the pane as a delegate,
and its keys work while another pane has the focus.
"""

from .model import Action, Group

__all__ = ["Action", "Group"]
