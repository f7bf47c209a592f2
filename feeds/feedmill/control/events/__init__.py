"""Events, and their delivery to webhooks, mailboxes and EventBridge."""
