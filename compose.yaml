# A store, Temporal and two workers on one host. See docs/operations.md.
name: vigilo

x-vigilo: &vigilo
  build: .
  init: true
  environment:
    VIGILO_DATABASE_URL: postgresql://vigilo@postgres/vigilo
    VIGILO_TEMPORAL_ADDRESS: temporal:7233
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the store}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: vigilo
      POSTGRES_PASSWORD: *password
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database answers only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, vigilo]
      interval: 2s
      retries: 30

  # It needs no volume: workers start the workflows of unfinished runs again from the store.
  temporal:
    image: temporalio/temporal:1.9.1
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /tmp/temporal.db]
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 2s
      retries: 30

  setup:
    <<: *vigilo
    command: [setup]
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *vigilo
    restart: unless-stopped
    # For a key, add it to `environment` above and `--allow-env, NAME` here.
    command: [worker, start, --concurrency, "8"]
    stop_grace_period: 30s
    deploy: {replicas: 2}
    depends_on:
      setup: {condition: service_completed_successfully}
      temporal: {condition: service_healthy}

volumes:
  store:
