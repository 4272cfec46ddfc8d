"""The database, which is the farm's only state: SQLite on one machine, PostgreSQL for many."""
