"""When a schedule fires: cron and rate expressions, time zones and windows."""
