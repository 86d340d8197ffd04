# docker compose up --build --scale worker=2
name: nextsym

x-nextsym: &nextsym
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # over NEXTSYM_SHUTDOWN_SECONDS
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [{path: .env, required: false}] # any other NEXTSYM_ setting
  depends_on:
    queue: {condition: service_healthy}
    cache: {condition: service_healthy}

x-redis-urls: &redis-urls
  NEXTSYM_REDIS_URL: redis://queue:6379
  NEXTSYM_CACHE_URL: redis://cache:6379

x-redis: &redis
  image: redis:7-alpine
  restart: unless-stopped
  healthcheck:
    test: [CMD-SHELL, redis-cli ping | grep -q PONG]
    interval: 5s

services:
  api:
    <<: *nextsym
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *redis-urls
      NEXTSYM_API_KEYS: ${NEXTSYM_API_KEYS:-}
      # Safe only while the port is published on loopback. Set keys before publishing it wider.
      NEXTSYM_ALLOW_NO_KEYS: "true"
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 5m

  worker:
    <<: *nextsym
    command: [worker]
    environment: *redis-urls
    healthcheck:
      test: [CMD, nextsym, health]
      interval: 30s
      start_period: 5m

  # Jobs, results, states and named models. Eviction or a lazier append-only file could lose them.
  queue:
    <<: *redis
    command:
      [redis-server, --maxmemory-policy, noeviction, --appendonly, "yes", --appendfsync, always]
    volumes: ["queue:/data"]

  # Prefixes and answers. Losing any of them only costs time.
  cache:
    <<: *redis
    command: [redis-server, --maxmemory, 1536mb, --maxmemory-policy, allkeys-lru, --save, ""]

volumes:
  queue:
