from waitrow.engine import Caller


def member(engine, id="ann", *roles, **rights):
    """Someone in the namespace of `engine`."""
    rights = {"roles": roles or ("desk",), "namespace": engine.caller.namespace} | rights
    return engine.acting_as(Caller(id=id, **rights))


def changes(event):
    return {change.field: (change.from_, change.to) for change in event.changes}
