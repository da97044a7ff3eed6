"""The folder that a goal works in: confined commands, jobs, scans and snapshots."""
