"""Reports for a postmaster: daily counts, two filters compared, and a digest of Junk."""
