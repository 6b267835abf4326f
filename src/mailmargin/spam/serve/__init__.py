"""The filter as a service: spamd, HTTP and the inbox page."""
