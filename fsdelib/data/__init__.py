"""From files and in-memory series to validated observations."""
