CREATE TABLE recommendations (
    namespace      text COLLATE "C" NOT NULL,
    kind           text COLLATE "C" NOT NULL,
    name           text COLLATE "C" NOT NULL,
    computed_at    timestamptz NOT NULL,
    recommendation jsonb NOT NULL,
    PRIMARY KEY (namespace, kind, name)
);
