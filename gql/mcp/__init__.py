"""The MCP tools at /mcp."""
