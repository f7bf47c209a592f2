"""Events that leave for webhooks, mailboxes and EventBridge, and those that others send us."""
