"""`ddbdiag mcp`."""

from importlib.util import find_spec
from typing import Any

import click

from ddbdiag.cli.options import config_option, cost_option, request_from, rules_option, scope_options
from ddbdiag.errors import CannotRun


@click.command("mcp")
@scope_options
@cost_option
@rules_option
@config_option
def command(**options: Any) -> None:
    """Serve diagnose, explain and audit to an agent, over the Model Context Protocol.

    It speaks on standard input and output. --max-cost covers all of its calls together.

    \b
    Example:
      ddbdiag mcp --region us-east-1 --max-cost 1
    """
    if not find_spec("mcp"):
        raise CannotRun("This needs the MCP SDK. Install ddbdiag with its extra: pip install '.[mcp]'.")
    from ddbdiag.mcp_server import server

    server(request_from(options)).run()
