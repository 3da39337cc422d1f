"""The database, on SQLite or PostgreSQL. Each function takes a connection, so callers decide what is one change."""
