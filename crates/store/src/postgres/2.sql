-- What replicas are doing just now. A row counts while its replica is living.
CREATE TABLE holds (
    session text COLLATE "C",
    -- The intent of a direct call that is running, or 0 for the session's files.
    seq bigint,
    replica text NOT NULL,
    number bigint NOT NULL,
    PRIMARY KEY (session, seq)
);
