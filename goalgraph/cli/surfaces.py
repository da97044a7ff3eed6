"""The commands that open another surface. Each imports it only when called."""

from typing import Any

import click

from goalgraph.cli.options import all_settings, import_graph, thread_argument
from goalgraph.cli.printing import say
from goalgraph.service import Service
from goalgraph.settings import ambient
from goalgraph.store.transcript import new_id


def _attended(settings: dict[str, Any]) -> Service:
    """A person is there, unless they have said otherwise."""
    is_unset = settings["attended"] is None and "attended" not in ambient()
    return Service(settings | {"attended": True} if is_unset else settings)


@click.command()
@thread_argument
@click.option("--thread", "named", metavar="ID", hidden=True)
@all_settings
def chat(thread: str | None, named: str | None, **settings: Any) -> None:
    """Talk to the agent in the terminal, and set goals with /goal. Without THREAD, in a new one."""
    from goalgraph.cli.chat import Chat

    import_graph()
    Chat(_attended(settings), thread or named or new_id()[:8]).run()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="Default: 8765; 0 picks a free one.")
@all_settings
def serve(port: int, **settings: Any) -> None:
    """Serve the web page on loopback, and resume crashed goals."""
    from goalgraph.web.server import serve as serve_page

    import_graph()
    serve_page(
        _attended(settings), port, announce=lambda url: say(f"Open {url}"), complain=lambda it: say(it, err=True)
    )


@click.command()
@all_settings
def doctor(**settings: Any) -> int:
    """Try the models, the sandbox, search and storage, and say how to fix what fails."""
    from goalgraph.cli.doctor import examine

    import_graph()
    return examine(settings)


COMMANDS = (chat, serve, doctor)
