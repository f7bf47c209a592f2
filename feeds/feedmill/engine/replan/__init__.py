"""Plan again from an earlier plan: approval, retry and undo."""
