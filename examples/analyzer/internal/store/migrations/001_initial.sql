-- One schema serves both databases. {{id}} stands for a 64-bit key that the
-- database can assign. Times are Unix milliseconds, and flags are 0 or 1.

-- An incident is the episodes of one group that share an analysis. Its members
-- are numbered from 1 as they join, and again as they resolve, so two marks
-- (told, resolved_told) say exactly which ones people have yet to hear of.
CREATE TABLE incidents (
    id            {{id}},
    group_key     TEXT NOT NULL,
    name          TEXT NOT NULL,
    scope         TEXT NOT NULL,
    severity      TEXT NOT NULL,
    state         TEXT NOT NULL,
    opened_at     BIGINT NOT NULL,
    joined_at     BIGINT NOT NULL, -- when the latest member joined
    seen_at       BIGINT NOT NULL, -- when a source last spoke of it
    members       BIGINT NOT NULL,
    told          BIGINT NOT NULL,
    resolved      BIGINT NOT NULL,
    resolved_told BIGINT NOT NULL,
    flaps         BIGINT NOT NULL, -- members that fired again within the cooldown
    omitted       BIGINT NOT NULL, -- alerts that the source cut from the group
    analysis_id   BIGINT NOT NULL  -- the latest analysis, or 0
);
CREATE INDEX incidents_by_group ON incidents (group_key, opened_at, id);
CREATE INDEX incidents_by_age ON incidents (opened_at);
CREATE INDEX incidents_firing ON incidents (id) WHERE resolved < members;
CREATE INDEX incidents_by_news ON incidents (seen_at) WHERE resolved < members;

CREATE TABLE bookkeeping (
    last_incident BIGINT NOT NULL, -- IDs are in links that people keep, so none is used twice
    last_indexed  BIGINT NOT NULL, -- the last episode that search_blocks covers
    pinged_at     BIGINT NOT NULL
);
INSERT INTO bookkeeping VALUES (0, 0, 0);

-- An episode is one firing of one alert. Each index here grows at its end:
-- one in random order would halve the rate of intake on a large database.
CREATE TABLE episodes (
    id                {{id}},
    incident_id       BIGINT NOT NULL,
    position          BIGINT NOT NULL,
    starts_at         BIGINT,        -- NULL if the source did not say
    alert_key         TEXT NOT NULL, -- source, fingerprint and severity
    fingerprint       TEXT NOT NULL,
    problem_id        TEXT NOT NULL,
    subject           TEXT NOT NULL,
    decision          TEXT NOT NULL,
    received_at       BIGINT NOT NULL,
    resolved_at       BIGINT,
    resolved_position BIGINT,
    payload           TEXT NOT NULL  -- alert.Alert as JSON, redacted
);
CREATE INDEX episodes_by_start ON episodes (starts_at, alert_key);
CREATE INDEX episodes_by_incident ON episodes (incident_id, position);
CREATE INDEX episodes_by_resolution ON episodes (incident_id, resolved_position) WHERE resolved_position IS NOT NULL;

-- A job is an incident that awaits an analysis. Leasing it moves run_at to the
-- end of the lease, so a job whose worker has died simply falls due again.
CREATE TABLE jobs (
    incident_id {{id}},
    priority    BIGINT NOT NULL,
    run_at      BIGINT NOT NULL,
    starts      BIGINT NOT NULL, -- leases since a worker last reported back
    token       TEXT NOT NULL,
    ticket      TEXT NOT NULL    -- pipeline.Ticket as JSON
);
CREATE INDEX jobs_in_order ON jobs (priority, run_at);

CREATE TABLE analyses (
    id          {{id}},
    incident_id BIGINT NOT NULL,
    analyst     TEXT NOT NULL,
    body        TEXT NOT NULL, -- incident.Analysis as JSON
    evidence    TEXT NOT NULL  -- incident.Evidence as JSON
);
CREATE INDEX analyses_by_incident ON analyses (incident_id);

-- What was decided for an incident as a whole, in words.
CREATE TABLE decisions (
    id          {{id}},
    incident_id BIGINT NOT NULL,
    made_at     BIGINT NOT NULL,
    reason      TEXT NOT NULL
);
CREATE INDEX decisions_by_incident ON decisions (incident_id);

-- The incidents that wait for a digest. A digest goes out, with all its
-- entries, when the first of them is due.
CREATE TABLE digest_entries (
    digest      TEXT NOT NULL,
    incident_id BIGINT NOT NULL,
    due_at      BIGINT NOT NULL,
    PRIMARY KEY (digest, incident_id)
);

CREATE TABLE notifications (
    id         {{id}},
    public_id  TEXT NOT NULL,
    kind       TEXT NOT NULL,
    severity   TEXT NOT NULL,
    title      TEXT NOT NULL,
    alerts     BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    body       TEXT NOT NULL -- notice.Notification as JSON
);
CREATE INDEX notifications_by_age ON notifications (created_at);

-- The members that a notification names: a range of position, or of
-- resolved_position if the notification's kind is 'resolved'.
CREATE TABLE mentions (
    incident_id     BIGINT NOT NULL,
    notification_id BIGINT NOT NULL,
    first_position  BIGINT NOT NULL,
    last_position   BIGINT NOT NULL,
    PRIMARY KEY (incident_id, notification_id)
);

-- The outbox. state is 'pending', 'delivered' or 'dead'.
CREATE TABLE deliveries (
    notification_id BIGINT NOT NULL,
    channel         TEXT NOT NULL,
    state           TEXT NOT NULL,
    attempts        BIGINT NOT NULL,
    merged          BIGINT NOT NULL, -- how many notifications shared the message
    queued_at       BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    last_error      TEXT NOT NULL,
    PRIMARY KEY (notification_id, channel)
);
CREATE INDEX deliveries_pending ON deliveries (channel, notification_id) WHERE state = 'pending';
CREATE INDEX deliveries_dead ON deliveries (notification_id) WHERE state = 'dead';

-- A channel is leased as a whole, which keeps its order and its rate limit
-- across replicas. free_at is the end of a lease or of a wait.
CREATE TABLE channels (
    name    TEXT PRIMARY KEY,
    token   TEXT NOT NULL,
    free_at BIGINT NOT NULL
);

CREATE TABLE budget (
    day    TEXT PRIMARY KEY, -- in UTC, as 2006-01-02
    tokens BIGINT NOT NULL
);

CREATE TABLE activity (
    minute        {{id}}, -- since the Unix epoch
    alerts        BIGINT NOT NULL,
    analyses      BIGINT NOT NULL,
    notifications BIGINT NOT NULL
);

-- What search reads. Episodes are packed into blocks some time after intake.
CREATE TABLE search_blocks (
    id             {{id}},
    first_incident BIGINT NOT NULL,
    last_incident  BIGINT NOT NULL,
    grams          BYTEA NOT NULL -- a Bloom filter of the text's short substrings
);
CREATE TABLE search_texts (
    block_id {{id}},
    body     TEXT NOT NULL
);
