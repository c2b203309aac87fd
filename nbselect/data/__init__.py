"""The user's table, read column by column."""
