"""The `completion` command."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    bash, in ~/.bashrc:     eval "$(turntree completion bash)"
    zsh, in ~/.zshrc:       eval "$(turntree completion zsh)"
    fish, in config.fish:   turntree completion fish | source
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "turntree", "_TURNTREE_COMPLETE").source())
