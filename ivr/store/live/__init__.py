"""What the nodes of a running site share: the access points in force, and the questions put to all of them."""
