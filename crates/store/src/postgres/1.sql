CREATE TABLE sessions (
    id text COLLATE "C" PRIMARY KEY,
    owner text NOT NULL,
    name text NOT NULL,
    place text NOT NULL,
    -- The id of the home that has the workspace. A pod's has none.
    home text,
    folder text,
    key bytea,
    words text NOT NULL,
    secrets text NOT NULL,
    -- The rest follows from the entries, and is written with each.
    len bigint NOT NULL DEFAULT 0,
    summary text NOT NULL DEFAULT '',
    updated_at bigint NOT NULL DEFAULT 0,
    closed boolean NOT NULL DEFAULT false,
    busy boolean NOT NULL DEFAULT false,
    waiting boolean NOT NULL DEFAULT false,
    terminals boolean NOT NULL DEFAULT false,
    -- The replica that may write for its turn or restore, while it has one.
    driver text,
    CONSTRAINT one_name UNIQUE (owner, name)
);
CREATE UNIQUE INDEX one_key ON sessions (owner, key) WHERE key IS NOT NULL;
CREATE INDEX ON sessions (owner, updated_at, id);
CREATE INDEX ON sessions (updated_at, id);
CREATE INDEX ON sessions (owner, updated_at, id) WHERE busy;
CREATE INDEX ON sessions (updated_at, id) WHERE waiting;
CREATE INDEX ON sessions (home, folder) WHERE folder IS NOT NULL;
CREATE INDEX ON sessions (driver) WHERE driver IS NOT NULL;

-- In order of start, a session's lines are byte for byte its log as a file. The header is seq 0.
CREATE TABLE lines (
    session text COLLATE "C" REFERENCES sessions ON DELETE CASCADE,
    start bigint,
    seq bigint NOT NULL,
    line bytea NOT NULL,
    PRIMARY KEY (session, start)
);
CREATE INDEX ON lines (session, seq, start);

CREATE TABLE keys (
    session text COLLATE "C" REFERENCES sessions ON DELETE CASCADE,
    key bytea,
    fingerprint text NOT NULL,
    seq bigint NOT NULL,
    PRIMARY KEY (session, key)
);

CREATE TABLE shares (
    session text COLLATE "C" REFERENCES sessions ON DELETE CASCADE,
    principal text,
    PRIMARY KEY (session, principal)
);
CREATE INDEX ON shares (principal);

CREATE TABLE credentials (id text PRIMARY KEY, record text NOT NULL);

CREATE TABLE replicas (id text PRIMARY KEY, expires_at timestamptz NOT NULL);

-- No lease could be renewed while the server was down, so all hold for a while after it starts.
CREATE VIEW living AS
    SELECT id FROM replicas
    WHERE expires_at > clock_timestamp()
        OR pg_postmaster_start_time() > clock_timestamp() - interval '8 seconds';
