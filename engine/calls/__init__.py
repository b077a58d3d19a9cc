"""How a call reaches SQL: declaring it, checking it and sending it."""
