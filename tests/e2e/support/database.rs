//! [`Database`]: a project's store as plain SQL, for what no command shows or does.

use bothy::config::StoreConfig;
use rusqlite::types::Value;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::RUNTIME;

pub enum Database {
    Sqlite(rusqlite::Connection),
    Postgres(Client),
}

impl Database {
    pub fn open(store: &StoreConfig) -> Self {
        let Some(postgres) = &store.postgres else {
            return Self::Sqlite(
                rusqlite::Connection::open(store.folder.join("bothy.db")).unwrap(),
            );
        };
        let (client, connection) = RUNTIME.block_on(postgres.connection.connect(NoTls)).unwrap();
        RUNTIME.spawn(connection);
        let database = Self::Postgres(client);
        database.execute(&format!("SET search_path = {}", postgres.schema));
        database
    }

    /// The one of two ways to say a thing that this database understands.
    pub fn either<T>(&self, sqlite: T, postgres: T) -> T {
        if let Self::Sqlite(_) = self { sqlite } else { postgres }
    }

    #[track_caller]
    pub fn execute(&self, script: &str) {
        match self {
            Self::Sqlite(connection) => connection.execute_batch(script).unwrap(),
            Self::Postgres(client) => RUNTIME.block_on(client.batch_execute(script)).unwrap(),
        }
    }

    /// The first column of each row, as text.
    #[track_caller]
    pub fn column(&self, query: &str) -> Vec<String> {
        match self {
            Self::Sqlite(connection) => {
                let text = |value| match value {
                    Value::Text(text) => text,
                    Value::Integer(number) => number.to_string(),
                    other => format!("{other:?}"),
                };
                let mut statement = connection.prepare(query).unwrap();
                statement
                    .query_map([], |row| row.get(0))
                    .unwrap()
                    .map(|value| text(value.unwrap()))
                    .collect()
            }
            Self::Postgres(client) => {
                let text = |message| match message {
                    SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or("Null").to_owned()),
                    _ => None,
                };
                RUNTIME
                    .block_on(client.simple_query(query))
                    .unwrap()
                    .into_iter()
                    .filter_map(text)
                    .collect()
            }
        }
    }

    #[track_caller]
    pub fn count(&self, rows: &str) -> usize {
        self.column(&format!("SELECT count(*) FROM {rows}"))[0].parse().unwrap()
    }

    /// Runs `statements` for each row of `event`, such as `INSERT ON runs`, if `condition` holds.
    /// Among them, `refuse('why')` fails the change.
    #[track_caller]
    pub fn trigger(&self, name: &str, event: &str, condition: &str, statements: &str) {
        let sqlite = statements.replace("refuse(", "SELECT raise(FAIL, ");
        let postgres = statements.replace("refuse(", "PERFORM refuse(");
        self.execute(&self.either(
            format!("CREATE TRIGGER {name} AFTER {event} WHEN {condition} BEGIN {sqlite} END"),
            format!(
                "CREATE OR REPLACE FUNCTION refuse(why text) RETURNS void AS $$ BEGIN RAISE '%', why; END $$ LANGUAGE plpgsql;
                CREATE FUNCTION {name}() RETURNS trigger AS $$ BEGIN {postgres} RETURN NULL; END $$ LANGUAGE plpgsql;
                CREATE TRIGGER {name} AFTER {event} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION {name}()"
            ),
        ));
    }

    pub fn drop_trigger(&self, name: &str) {
        self.execute(
            &self.either(format!("DROP TRIGGER {name}"), format!("DROP FUNCTION {name} CASCADE")),
        );
    }

    pub fn set_format(&self, format: u32) {
        self.execute(&format!(
            "{} = {format}",
            self.either("PRAGMA user_version", "UPDATE bothy_format SET version")
        ));
    }

    pub fn format(&self) -> String {
        self.column(self.either("PRAGMA user_version", "SELECT version FROM bothy_format"))
            .remove(0)
    }
}
