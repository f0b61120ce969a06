"""The console, the browser handset, the HTTP API and webhooks."""
