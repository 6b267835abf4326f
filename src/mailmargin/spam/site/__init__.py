"""Reports for a postmaster, made from delivered mail: two filters compared, and a digest of Junk."""
