//! A small transactional storage trait, with in-memory and SQLite backends.
