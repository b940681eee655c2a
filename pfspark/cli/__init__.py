"""The command: the only code that starts a session, prints or exits."""
