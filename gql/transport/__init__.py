"""How operations travel: HTTP, server-sent events and websockets."""
