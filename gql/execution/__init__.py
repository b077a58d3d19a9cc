"""From a request's text to its encoded result, whatever the transport."""
