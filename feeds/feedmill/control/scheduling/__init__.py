"""When jobs run: schedules, their expressions, ticks and backfills."""
