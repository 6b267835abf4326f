"""The filter as a service: the daemon, which answers spamd and HTTP."""
