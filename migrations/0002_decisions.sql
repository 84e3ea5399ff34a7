CREATE TABLE decisions (
    id        text PRIMARY KEY,
    position  bigint GENERATED ALWAYS AS IDENTITY UNIQUE,  -- the order of storing, for paging
    sequence  bigint NOT NULL,                             -- in the NATS stream, which may start again from 1
    stored_at timestamptz NOT NULL,                        -- by the clock of NATS
    kind      text NOT NULL,
    namespace text,
    event     json NOT NULL
);

CREATE INDEX decisions_by_namespace ON decisions (namespace, position);
CREATE INDEX decisions_by_kind ON decisions (kind, position);
CREATE INDEX decisions_by_age ON decisions (stored_at);
