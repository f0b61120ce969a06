"""Tables, encryption and the data folder."""
