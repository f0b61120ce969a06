"""The help desk: the agent's page, and the same for a CRM."""
