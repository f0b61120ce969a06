"""Every query, by subject. Most take the session of a transaction that their caller has begun."""
