-- The least that can hold a bin: no rights, guards, deadlines or event log.
CREATE TABLE bins (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    signal_key text NOT NULL UNIQUE,
    role text NOT NULL,
    status text NOT NULL DEFAULT 'pending',
    priority integer NOT NULL DEFAULT 5,
    metadata jsonb NOT NULL,
    count integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON bins (role, status, priority, created_at, id);

CREATE TABLE items (
    bin_id integer REFERENCES bins,
    item_key text,
    position integer NOT NULL,
    payload jsonb,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bin_id, item_key)
);

CREATE FUNCTION accumulate(signal_key text, item_key text, payload jsonb) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE bin bins;
BEGIN
    UPDATE bins b SET count = b.count + 1 WHERE b.signal_key = accumulate.signal_key RETURNING * INTO bin;
    INSERT INTO items VALUES (bin.id, item_key, bin.count, payload);
    RETURN bin.count;
END $$;

-- Apart from `accumulate`, so that only the subscription's row pays for NOTIFY.
CREATE FUNCTION announce(signal_key text, item_key text, payload jsonb) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE held integer := accumulate(signal_key, item_key, payload);
BEGIN
    PERFORM pg_notify(b.role, json_build_object('binId', b.id, 'itemKey', item_key, 'count', held)::text)
    FROM bins b WHERE b.signal_key = announce.signal_key;
    RETURN held;
END $$;
