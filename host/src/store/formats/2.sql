-- Times are milliseconds since 1970. Columns marked JSON hold the serde form of a Rust type.
-- PostgreSQL reads the comments that start with "pg" as well.

-- Conversations. A child's thread has no row: its run says all.
CREATE TABLE threads (
    id         TEXT PRIMARY KEY,
    bot        TEXT NOT NULL,
    person     TEXT NOT NULL,
    title      TEXT NOT NULL,
    initiator  TEXT NOT NULL,                 -- of its first turn
    updated_at INTEGER NOT NULL,              -- when its last turn began
    budget     INTEGER NOT NULL,              -- how many children may execute at once
    chosen     BOOLEAN NOT NULL DEFAULT FALSE  -- the top supervisor set that, not the operator
) WITHOUT ROWID;
CREATE INDEX threads_by_time ON threads (person, updated_at);

CREATE TABLE runs (
    id            TEXT PRIMARY KEY,
    thread        TEXT NOT NULL,
    root          TEXT NOT NULL,              -- the thread of its root session
    turn          TEXT NOT NULL,              -- the top run on whose caps it draws
    parent        TEXT,
    job           TEXT,                       -- its name, if it is a run of a job
    -- A run and its subtasks are claimed together.
    tree          TEXT GENERATED ALWAYS AS
        (CASE WHEN job IS NULL AND parent IS NOT NULL THEN parent ELSE id END) /*pg STORED */,
    reports       TEXT,                       -- to its parent: by 'mail', or as the result of a 'call'
    depth         INTEGER NOT NULL,
    bot           TEXT NOT NULL,
    person        TEXT NOT NULL,
    initiator     TEXT NOT NULL,
    component     BLOB NOT NULL,
    start         INTEGER NOT NULL,           -- the position of its input in the thread
    inputs        TEXT NOT NULL,              -- JSON
    metadata      TEXT NOT NULL,              -- JSON
    surface       TEXT NOT NULL,              -- JSON
    routine       TEXT,
    waits         TEXT,                       -- for 'answers', 'jobs' or 'mail'
    deadline      INTEGER,                    -- of a wait for mail
    wake_at       INTEGER,                    -- from when a waiting run can go on
    ticket        INTEGER,                    -- its rank while it waits for a slot, ties by rowid
    owes          BOOLEAN NOT NULL DEFAULT FALSE, -- it has read a message of its parent's, and not replied
    owner         TEXT,                       -- the process that has it; none when parked or ended
    stop          BOOLEAN NOT NULL DEFAULT FALSE,
    elapsed       INTEGER NOT NULL DEFAULT 0, -- charged to its time limit, as of its last step
    replayed      INTEGER NOT NULL DEFAULT 0, -- spent on replays, as of its last wait
    steps         INTEGER NOT NULL DEFAULT 0,
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    cached_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    ended_at      INTEGER,
    ending        TEXT,                       -- JSON
    log           TEXT
    /*pg , rowid INTEGER GENERATED ALWAYS AS IDENTITY */
);
CREATE UNIQUE INDEX runs_by_thread ON runs (thread, start);
CREATE UNIQUE INDEX one_run_at_a_time ON runs (thread) WHERE ended_at IS NULL;
CREATE INDEX runs_by_turn ON runs (turn);
CREATE INDEX turns_by_time ON runs (created_at) WHERE parent IS NULL;
CREATE INDEX owned ON runs (owner) WHERE owner IS NOT NULL AND (parent IS NULL OR job IS NOT NULL);
CREATE INDEX sleeping ON runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX live ON runs (root) WHERE ended_at IS NULL;
CREATE INDEX queued ON runs (root) WHERE ticket IS NOT NULL;
CREATE INDEX jobs ON runs (root, job, start) WHERE job IS NOT NULL;

-- The final answers of a job's run.
CREATE TABLE answers (
    run      TEXT NOT NULL,
    position INTEGER NOT NULL,
    answer   TEXT NOT NULL,                   -- JSON
    PRIMARY KEY (run, position)
);

-- What jobs and supervisors have written to each other, until it is read.
CREATE TABLE mail (
    id       INTEGER PRIMARY KEY /*pg GENERATED ALWAYS AS IDENTITY */,
    thread   TEXT NOT NULL,
    sender   TEXT NOT NULL,                   -- a thread
    turn     TEXT NOT NULL,                   -- the sender's, which a wake-up draws on
    wakes    BOOLEAN NOT NULL,                -- not if it is from a stopped tree
    approval TEXT,                            -- the request that it is about
    body     TEXT NOT NULL                    -- JSON
);
CREATE INDEX mail_by_thread ON mail (thread);
CREATE INDEX mail_by_approval ON mail (approval) WHERE approval IS NOT NULL;

-- How many messages a turn has sent: in all, where `pair` is empty, and between two siblings.
CREATE TABLE tallies (
    turn  TEXT NOT NULL,
    pair  TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (turn, pair)
) WITHOUT ROWID;

-- On SQLite, the last time that each bell rang. Each process reads on from the last `id` that it saw.
CREATE TABLE bells (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL,
    topic  TEXT NOT NULL,
    UNIQUE (thread, topic)
);

-- A message with n calls reserves the n positions after it, so the key allows one result per call.
CREATE TABLE messages (
    thread        TEXT NOT NULL,
    position      INTEGER NOT NULL,
    author        TEXT NOT NULL,
    calls         INTEGER NOT NULL,
    summary_up_to INTEGER,
    client_id     TEXT,
    body          TEXT NOT NULL,              -- JSON
    PRIMARY KEY (thread, position)
);
CREATE INDEX summaries ON messages (thread, position) WHERE summary_up_to IS NOT NULL;
CREATE INDEX by_client_id ON messages (thread, client_id) WHERE client_id IS NOT NULL;

-- One row for each call that a guest made. Messages are in `messages` and not again here.
CREATE TABLE journal (
    run      TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    request  BLOB NOT NULL,
    result   TEXT NOT NULL,                   -- JSON
    PRIMARY KEY (run, sequence)
) WITHOUT ROWID;

-- A write's intent, on disk before the tool starts.
CREATE TABLE writes (
    run      TEXT NOT NULL,
    position INTEGER NOT NULL,
    tool     TEXT NOT NULL,
    call     BLOB NOT NULL,                   -- equal for identical calls
    status   TEXT NOT NULL,                   -- 'unknown' until the tool has answered
    flying   BOOLEAN NOT NULL DEFAULT TRUE,   -- it is still awaited, as far as anyone knows
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE INDEX unknown_writes ON writes (call) WHERE status = 'unknown';

CREATE TABLE approvals (
    id          TEXT PRIMARY KEY,
    run         TEXT NOT NULL,
    position    INTEGER NOT NULL,
    request     TEXT NOT NULL,                -- JSON
    status      TEXT NOT NULL,
    reason      TEXT,
    payload     TEXT,                         -- JSON, for a remote agent's interrupt
    expires_at  INTEGER NOT NULL,
    settled_at  INTEGER,
    root        TEXT NOT NULL,
    holder      TEXT,                         -- the thread of the supervisor that has it; none: the person
    patience    INTEGER,                      -- how long each supervisor may keep it
    climb_at    INTEGER,                      -- when it leaves its holder
    decided_by  INTEGER                       -- the depth of the supervisor that answered
    /*pg , rowid INTEGER GENERATED ALWAYS AS IDENTITY */
);
CREATE INDEX pending_by_root ON approvals (root, holder) WHERE status = 'pending';
CREATE INDEX climbing ON approvals (climb_at) WHERE status = 'pending' AND climb_at IS NOT NULL;
CREATE INDEX approvals_by_run ON approvals (run, position);
CREATE INDEX pending_approvals ON approvals (expires_at, run, position) WHERE status = 'pending';

-- Calls of the client's own tools that a parked run waits for.
CREATE TABLE awaited (
    thread   TEXT NOT NULL,
    position INTEGER NOT NULL,
    asking   INTEGER NOT NULL,                -- the position of the message that made the call
    call     TEXT NOT NULL,                   -- JSON
    PRIMARY KEY (thread, position)
);

CREATE TABLE routines (
    name        TEXT PRIMARY KEY,
    last_due    INTEGER,
    failures    INTEGER NOT NULL DEFAULT 0,   -- in a row
    last_thread TEXT,
    last_error  TEXT
);

CREATE TABLE suggestions (
    id         TEXT PRIMARY KEY,
    thread     TEXT NOT NULL,                 -- the check-in's
    bot        TEXT NOT NULL,
    title      TEXT NOT NULL,
    prompt     TEXT NOT NULL,
    created_at INTEGER NOT NULL
    /*pg , rowid INTEGER GENERATED ALWAYS AS IDENTITY */
);
CREATE INDEX suggestions_by_thread ON suggestions (thread);

CREATE TABLE allowed (
    id         TEXT NOT NULL UNIQUE,
    person     TEXT NOT NULL,
    bot        TEXT NOT NULL,
    component  TEXT NOT NULL,
    tool       TEXT NOT NULL,
    source     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (person, bot, component, tool, source)
);

-- What the person sent while a run had the thread.
CREATE TABLE queue (
    id        INTEGER PRIMARY KEY /*pg GENERATED ALWAYS AS IDENTITY */,
    thread    TEXT NOT NULL,
    client_id TEXT,
    parts     TEXT NOT NULL,                  -- JSON
    for_next  BOOLEAN NOT NULL,               -- the run is stopping, and that is not meant for this
    announced BOOLEAN NOT NULL DEFAULT FALSE   -- it has ended a wait for mail, which it does only once
);
CREATE INDEX queue_by_thread ON queue (thread);

CREATE TABLE state (
    scope   TEXT NOT NULL,
    key     TEXT NOT NULL,
    version INTEGER NOT NULL,
    value   BLOB NOT NULL,
    PRIMARY KEY (scope, key)
);

-- So that a run outlives an upgrade of its Bot.
CREATE TABLE components (
    digest BLOB PRIMARY KEY,
    bytes  BLOB NOT NULL
);

/*pg
CREATE INDEX runs_in_order ON runs (rowid) WHERE true;
CREATE INDEX approvals_in_order ON approvals (rowid) WHERE true;
CREATE INDEX suggestions_in_order ON suggestions (rowid) WHERE true;
*/
