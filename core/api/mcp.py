"""The MCP server."""

from ..mcp import serve as serve
