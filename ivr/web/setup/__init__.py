"""The pages that set a site up: its access points, and the connection to its PBX."""
