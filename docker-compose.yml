# Asterisk, Voicelatch and PostgreSQL. docs/reference/deployment.md has the steps.
# The three secrets come from a file .env beside this one. Use letters and digits only.
version: "3.8"

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: voicelatch
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?put DATABASE_PASSWORD in .env}
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "voicelatch"]
      interval: 3s
      retries: 20
    volumes:
      - database:/var/lib/postgresql/data
    networks:
      - storage

  voicelatch:
    build:
      context: .
      dockerfile: docs/deploy/voicelatch.Dockerfile
    restart: unless-stopped
    stop_grace_period: 130s # calls in progress finish first
    depends_on:
      database:
        condition: service_healthy
    environment:
      DATABASE_PASSWORD: ${DATABASE_PASSWORD:?put DATABASE_PASSWORD in .env}
      AMI_SECRET: ${AMI_SECRET:?put AMI_SECRET in .env}
    ports:
      - "127.0.0.1:8080:8080"
    volumes:
      - data:/var/lib/voicelatch
    networks:
      storage: {}
      telephony:
        ipv4_address: 172.28.77.2

  asterisk:
    build:
      context: .
      dockerfile: docs/deploy/asterisk.Dockerfile
    restart: unless-stopped
    environment:
      AMI_SECRET: ${AMI_SECRET:?put AMI_SECRET in .env}
      SIP_PASSWORD: ${SIP_PASSWORD:?put SIP_PASSWORD in .env}
      SIP_ADDRESS: ${SIP_ADDRESS:-127.0.0.1}
    ports:
      - "${SIP_ADDRESS:-127.0.0.1}:5070:5070/udp"
      - "${SIP_ADDRESS:-127.0.0.1}:10000-10039:10000-10039/udp"
    volumes:
      - dialplan:/etc/asterisk/dialplan
    networks:
      telephony:
        ipv4_address: 172.28.77.3

networks:
  storage:
    internal: true
  telephony:
    ipam:
      config:
        - subnet: 172.28.77.0/29

volumes:
  data:
  database:
  dialplan:
