"""The plain HTTP routes under /api, and the operations that they share with the MCP tools."""
