-- One container of a workload, over all its replicas; or, with kind 'Node' and no namespace,
-- the 'online' or 'batch' part of a node.
CREATE TABLE series (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    kind      text NOT NULL,
    name      text NOT NULL,
    part      text NOT NULL,
    last_day  integer NOT NULL,  -- the latest day with data, in days since the Unix epoch
    UNIQUE (namespace, kind, name, part)
);

-- Five-minute statistics of the days that are still open, in one partition a day.
-- CPU is in millicores and memory in bytes.
CREATE TABLE usage_steps (
    series_id     bigint NOT NULL,
    step          integer NOT NULL,  -- five-minute steps since the Unix epoch
    samples       double precision NOT NULL,
    cpu_sum       double precision NOT NULL,
    cpu_max       double precision NOT NULL,
    memory_sum    double precision NOT NULL,
    memory_max    double precision NOT NULL,
    throttled_sum double precision NOT NULL,
    oom_kills     double precision NOT NULL,
    PRIMARY KEY (series_id, step)
) PARTITION BY RANGE (step);

-- A closed day: the seven statistics in the order above, each as 288 little-endian float32.
CREATE TABLE usage_days (
    series_id bigint NOT NULL,
    day       integer NOT NULL,
    stats     bytea NOT NULL,
    PRIMARY KEY (series_id, day)
) PARTITION BY RANGE (day);

-- The reports already counted, kept for longer than NATS could deliver one again.
CREATE TABLE report_receipts (
    report    text PRIMARY KEY,
    stored_at timestamptz NOT NULL DEFAULT now()
);
