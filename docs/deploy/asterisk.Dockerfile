# Debian's stable releases have no Asterisk.
FROM debian:sid-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends asterisk asterisk-modules \
    && rm -rf /var/lib/apt/lists/*
COPY dialplan/voicelatch.conf dialplan/example.conf /etc/asterisk/
COPY docs/deploy/start-asterisk.sh /usr/local/bin/
CMD ["sh", "/usr/local/bin/start-asterisk.sh"]
