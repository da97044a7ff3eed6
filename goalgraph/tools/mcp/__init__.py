"""MCP servers as a source of tools. The SDK is slow to import, so a run without servers imports nothing here."""
