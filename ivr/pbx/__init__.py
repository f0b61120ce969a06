"""What Asterisk speaks: FastAGI, AudioSocket, the EAGI relay and AMI."""
