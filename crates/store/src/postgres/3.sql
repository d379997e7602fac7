CREATE INDEX ON sessions (updated_at, id) WHERE busy;
CREATE INDEX ON sessions (owner, updated_at, id) WHERE waiting;

-- How many sessions there are of each kind. A kind may have several rows, and then its number is their sum.
CREATE TABLE tallies (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner text NOT NULL,
    repository text NOT NULL,
    closed boolean NOT NULL,
    sessions bigint NOT NULL
);
-- A whole path can be too long for an index.
CREATE INDEX ON tallies (owner, left(repository, 400));

CREATE FUNCTION repository_of(place text) RETURNS text LANGUAGE sql IMMUTABLE AS
    $$ SELECT coalesce(place::json ->> 'source', place::json ->> 'path', place::json ->> 'template', '') $$;

-- Replaces a kind's rows with one, but skips those that another transaction is replacing. So no replica
-- waits for another, which may be paused.
CREATE FUNCTION tally(whose text, path text, is_closed boolean, change bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH replaced AS (
        DELETE FROM tallies WHERE id = ANY (ARRAY(
            SELECT id FROM tallies
            WHERE (owner, repository, closed) = (whose, path, is_closed) AND left(repository, 400) = left(path, 400)
            FOR UPDATE SKIP LOCKED))
        RETURNING sessions)
    INSERT INTO tallies (owner, repository, closed, sessions)
    SELECT whose, path, is_closed, total
    FROM (SELECT change + coalesce(sum(sessions), 0) AS total FROM replaced) AS merged
    WHERE total != 0;
END $$;

CREATE FUNCTION keep_tallies() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        PERFORM tally(OLD.owner, repository_of(OLD.place), OLD.closed, -1);
        PERFORM tally(NEW.owner, repository_of(NEW.place), NEW.closed, 1);
    ELSE
        PERFORM tally(owner, repository_of(place), closed, CASE TG_OP WHEN 'INSERT' THEN count(*) ELSE -count(*) END)
        FROM affected GROUP BY owner, repository_of(place), closed;
    END IF;
    RETURN NULL;
END $$;

-- Triggers also count what a replica of an earlier release writes while it is still running.
CREATE TRIGGER added AFTER INSERT ON sessions REFERENCING NEW TABLE AS affected EXECUTE FUNCTION keep_tallies();
CREATE TRIGGER removed AFTER DELETE ON sessions REFERENCING OLD TABLE AS affected EXECUTE FUNCTION keep_tallies();
CREATE TRIGGER changed AFTER UPDATE ON sessions
    FOR EACH ROW WHEN (OLD.closed != NEW.closed) EXECUTE FUNCTION keep_tallies();

INSERT INTO tallies (owner, repository, closed, sessions)
SELECT owner, repository_of(place), closed, count(*) FROM sessions GROUP BY 1, 2, 3;
