//! What is particular to one database.

mod connections;
mod nodes;
mod sqlite;
